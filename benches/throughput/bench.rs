//! What the jobs of one run share: the inputs, which are made when first needed, and the figures.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use crate::ledger::Ledger;
use testkit::rows::{self, Row};
use testkit::{Message, Sandbox, Table, Topic};

pub const PARTITIONS: i32 = 4;

pub struct Bench {
    pub rows: i32,
    pub ledger: Ledger,
    /// The bare client's best number of requests in flight.
    pub in_flight: Cell<usize>,
    pub lwt_in_flight: OnceCell<usize>,
    /// For the bare reader, and over HTTP.
    pub reads_in_flight: OnceCell<(usize, usize)>,
    /// The table that is only read.
    pub loaded: OnceCell<Table>,
    inputs: Rc<Sandbox>,
    filled_topics: RefCell<HashSet<String>>,
}

impl Bench {
    pub fn new(rows: i32) -> Self {
        let (ledger, in_flight, lwt_in_flight, reads_in_flight, loaded, filled_topics) = Default::default();
        Self { rows, ledger, in_flight, lwt_in_flight, reads_in_flight, loaded, inputs: Sandbox::new(), filled_topics }
    }

    /// The path of a file of `count` rows. `name` tells the format, and stands for `make`.
    pub fn file(&self, name: &str, count: i32, make: fn(i32) -> Row) -> String {
        let path = self.inputs.folder().join(format!("{count}-{name}"));
        if !path.exists() {
            rows::write(&path, (0..count).map(make));
        }
        // It stands for a new export each time.
        std::fs::File::open(&path).and_then(|file| file.set_modified(std::time::SystemTime::now())).unwrap();
        path.to_str().unwrap().into()
    }

    /// A topic that holds `count` rows as JSON.
    pub fn topic(&self, count: i32) -> Topic {
        let message = |id: i32| Message::new(Row::new(id).json()).key(id.to_string()).partition(id % PARTITIONS);
        self.topic_filled_by(&count.to_string(), |topic| topic.send((0..count).map(message)))
    }

    /// A topic that is created and filled when it is first needed. `name` stands for `fill`.
    pub fn topic_filled_by(&self, name: &str, fill: impl FnOnce(&Topic)) -> Topic {
        let topic = self.inputs.topic(name);
        if self.filled_topics.borrow_mut().insert(name.to_owned()) {
            topic.create(PARTITIONS);
            fill(&topic);
        }
        topic
    }
}

/// An empty table in a keyspace of its own, with its contract recorded.
pub fn table() -> Table {
    table_with("", "")
}

pub fn table_with(more_columns: &str, settings: &str) -> Table {
    let t = Table::create(&Sandbox::new(), "t", &format!("{}{more_columns}", rows::COLUMNS), PARTITIONS);
    t.configure(&format!("delete-when = {{}}\n{settings}"));
    t.sandbox.lastword(&["init"]).ok();
    t
}

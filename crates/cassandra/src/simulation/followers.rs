//! Writers, and a rebuild, race on a leader `(id, status, mail, tags)` and four followers.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use futures::FutureExt;
use itertools::Itertools;
use lastword_core::config::Config;
use lastword_core::follow::Derivation;
use lastword_core::model::{
    Cell, Cells, Column, ColumnKind, CqlType, Layout, MICROS_PER_SECOND as SECOND, Outcome, OwnColumns, Part, Record,
    StoredRow, Version,
};

use super::cluster::Cluster;
use super::keyspace::{Client, Keyspace, as_record};
use super::{assert_none, failures};
use crate::table::contract::{NOTICE_TIME, VALID_FOR};
use crate::table::followers::{Follower, Followers};
use crate::write::follow::{ClaimHistory, Following, Place, SharedPlace, Suspect, Tables, Target};

const HISTORIES: u64 = 20_000;
const START: i64 = 1_800_000_000 * SECOND;
const HOUR: i64 = 3_600 * SECOND;
const LISTED: i64 = START - HOUR + 5 * SECOND;
const KEYS: u8 = 3;
const SETTINGS: &str = "cassandra.nodes = ['']
tables.'k.leader' = {}
tables.'k.a_status' = { follows = 'k.leader', where = 'status <> 0' }
tables.'k.b_tag' = { follows = 'k.leader', for-each = 'tags', columns.tag = 'item' }
tables.'k.c_mail' = { follows = 'k.leader', unique = true }
tables.'k.d_static' = { follows = 'k.leader' }";

/// What happens in a history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Story {
    /// A writer that has crashed skips its record if the leader has it, as a snapshot does.
    Snapshots,
    /// Versions tie, and every record is delivered until its writer ends.
    Streams,
    /// The leader has rows and deletes from before its damaged followers, which are rebuilt under the writers.
    Rebuild,
    /// Requests take seconds, and some writers never come back. A rebuild runs beside them, and after any that died.
    Stalls,
    /// Key 0 is erased while requests take seconds, and while a rebuild runs. Every record is delivered in the end.
    Erasure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flaw {
    ReadsBeforeItClaims,
    WritesTheLeaderFirst,
    LooksForErasuresOnlyBefore,
}

fn followers(count: usize) -> Arc<Followers> {
    let config = Config::parse(SETTINGS).unwrap();
    let layout = |name: &str, columns: &[&str], clustered: bool| {
        let column = |(index, name): (usize, &&str)| Column {
            name: (*name).into(),
            cql_type: if *name == "tags" {
                CqlType::Set { element: CqlType::TinyInt.into(), frozen: true }
            } else {
                CqlType::TinyInt
            },
            kind: match index {
                0 => ColumnKind::Partition,
                1 if clustered => ColumnKind::Clustering { descending: false },
                _ => ColumnKind::Regular,
            },
        };
        Layout::new(name.parse().unwrap(), columns.iter().enumerate().map(column).collect(), OwnColumns::default())
    };
    let leader = Arc::new(layout("k.leader", &["id", "status", "mail", "tags"], false));
    let statics = Layout { part: Part::Statics, ..layout("k.d_static", &["status", "mail"], false) };
    let layouts = [
        layout("k.a_status", &["status", "id", "mail"], true),
        layout("k.b_tag", &["tag", "id", "status"], true),
        layout("k.c_mail", &["mail", "id", "status"], false),
        Layout { statics: Some(statics.into()), ..layout("k.d_static", &["status", "id"], true) },
    ];
    let follower = |layout: Layout| {
        let settings = config.table(&layout.name).unwrap();
        Follower::new(Derivation::new(&leader, &layout.into(), settings).unwrap(), Version::MIN)
    };
    let all = layouts.into_iter().take(count).map(follower).collect();
    Arc::new(Followers::new(leader.clone(), config.table(&leader.name).unwrap(), all, "", [864_000, 0]))
}

fn cells(values: &[u8]) -> Cells {
    values.iter().map(|value| Cell::Value(std::slice::from_ref(value))).collect()
}

struct History {
    cluster: Rc<Cluster<Keyspace>>,
    followers: Arc<Followers>,
    story: Story,
    flaw: Option<Flaw>,
    expires: bool,
    has_lost_a_writer: RefCell<bool>,
    /// When the erasure was recorded.
    erased_at: std::cell::Cell<Option<i64>>,
}

impl History {
    fn connect(&self) -> Following<Client> {
        let held_back = (self.flaw == Some(Flaw::ReadsBeforeItClaims)).then(RefCell::default);
        let client = Client { cluster: self.cluster.clone(), followers: self.followers.clone(), held_back };
        let following = Following::new(self.followers.clone(), client);
        let unclaimed_up_to = (self.story == Story::Rebuild).then_some(Version::from_micros(LISTED));
        following.set_history(ClaimHistory { since: START, unclaimed_up_to });
        following
    }

    /// A record dated some seconds after an hour ago.
    fn record(&self, second: i64) -> Record {
        let below = |end| self.cluster.below(end) as u8;
        let (version, delete) = (Version::from_micros(START - HOUR + second * SECOND), below(5) == 0);
        let mut row = cells(&[below(KEYS.into())]);
        if !delete {
            let (status, mail, tags) = ([below(3)], [below(4)], (0..3).filter(|_| below(2) == 0).collect_vec());
            row.push(Cell::Value(&status));
            row.push(if mail == [3] { Cell::Null } else { Cell::Value(&mail) });
            row.push(Cell::Value(&[&[0, 0, 0, tags.len() as u8], cells(&tags).as_bytes()].concat()));
        }
        let expires = [None, Some(START - SECOND), Some(START + HOUR)]
            [usize::from(if self.expires && !delete { below(3) } else { 0 })];
        Record { version, expires, ..Record::of_key(row, delete) }
    }

    /// The steps of [`crate::write::Writer::write`] around erased keys.
    async fn write(&self, records: &[Record]) {
        let (erased, others): (Vec<_>, Vec<_>) =
            records.iter().cloned().partition(|record| self.knows_as_erased(record));
        self.remove(&erased).await;
        self.write_followed(&others).await;
        if self.flaw != Some(Flaw::LooksForErasuresOnlyBefore) {
            self.remove(&others.into_iter().filter(|record| self.knows_as_erased(record)).collect_vec()).await;
        }
    }

    /// A writer's reading of the erasures is as old as it may be.
    fn knows_as_erased(&self, record: &Record) -> bool {
        let read_at = self.cluster.clock.get() - VALID_FOR.as_micros() as i64;
        key_of(record) == [0] && self.erased_at.get().is_some_and(|erased_at| erased_at <= read_at)
    }

    async fn remove(&self, records: &[Record]) {
        let (following, key) = (self.connect(), cells(&[0]));
        if records.is_empty() {
            return;
        }
        while let Some(row) = following.tables.read_leader(&[&key]).await.unwrap().remove(0) {
            let version = row.version.max(Version::from_micros(following.tables.now()));
            following.tables.send(None, &[Record { version, ..Record::of_key(key.clone(), true) }]).await;
        }
        following.forget(records).await.unwrap();
    }

    /// The steps of `lastword erase`, which is run until it ends.
    async fn erase(&self) {
        self.cluster.sleep(self.cluster.below(2 * SECOND)).await;
        self.erased_at.set(Some(self.cluster.clock.get()));
        self.cluster.sleep(NOTICE_TIME.as_micros() as i64).await;

        let version = Version::from_micros(self.cluster.clock.get());
        self.connect().tables.send(None, &[Record { version, ..Record::of_key(cells(&[0]), true) }]).await;
        while self.cluster.perhaps_crashing(self.remove(&[Record::of_key(cells(&[0]), true)])).await.is_none() {}
    }

    async fn write_followed(&self, records: &[Record]) {
        let following = self.connect();
        if self.flaw == Some(Flaw::WritesTheLeaderFirst) {
            following.tables.send(None, records).await;
        }
        let pending = following.before_leader(records).await.unwrap();
        following.tables.send(None, records).await;
        following.after_leader(pending, &vec![Ok(Outcome::Written); records.len()]).await.unwrap();
    }

    async fn deliver(&self, records: &[Record]) {
        self.cluster.sleep(self.cluster.below(if self.story == Story::Erasure { 8 * SECOND } else { 150_000 })).await;
        while self.cluster.perhaps_crashing(self.write(records)).await.is_none() {
            let is_skipped = match self.story {
                Story::Snapshots => {
                    let stored = self.connect().tables.read_leader(&[&cells(&key_of(&records[0]))]).await.unwrap();
                    stored[0].as_ref().is_some_and(|row| row.version >= records[0].version)
                }
                Story::Stalls => self.cluster.below(2) == 0,
                Story::Streams | Story::Rebuild | Story::Erasure => false,
            };
            if is_skipped {
                self.has_lost_a_writer.replace(true);
                return;
            }
        }
    }

    /// Rows of the leader that have no claims, and rows and deletes that another client has put in the followers.
    async fn begin_with_damage(&self) {
        let client = self.connect().tables;
        client.send(None, &(0..4).map(|_| self.record(self.cluster.below(5))).collect_vec()).await;
        for _ in 0..3 {
            let below = |end| self.cluster.below(end) as u8;
            let (follower, values) = (usize::from(below(4)), [below(3), below(3), below(3)]);
            let (target, values) = match follower {
                3 if below(2) == 0 => (Target::Statics(3), &values[..2]),
                3 => (Target::Rows(3), &values[..2]),
                _ => (Target::Rows(follower), &values[..]),
            };
            // No read shows the time of a tombstone or of a bare key. Only those from before the listing are made up for.
            let delete = below(4) == 0;
            let version = Version::from_micros(
                [START - 2 * HOUR, if delete || target == Target::Rows(3) { LISTED } else { START }]
                    [usize::from(below(2))],
            );
            client.send(Some(target), &[Record { version, ..Record::of_key(cells(values), delete) }]).await;
        }
    }

    /// The steps of `lastword rebuild`, but with every key as a suspect.
    async fn rebuild(&self) {
        let following = self.connect();
        let client = &following.tables;
        if self.story == Story::Rebuild {
            let rows = client.scan(None).await.iter().map(|row| as_record(row, client.now())).collect_vec();
            following.copy(&rows).await.unwrap();
        }
        let mut suspects = (0..KEYS).map(|id| Suspect::of(cells(&[id]))).collect_vec();
        for (index, follower) in self.followers.all.iter().enumerate() {
            for row in client.scan(Some(Target::Rows(index))).await {
                let id = follower.derivation.leader_key(row.content()).unwrap().as_bytes()[4];
                suspects[usize::from(id)].places.push(Place { follower: follower.id, key: row.key });
            }
        }
        following.repair(suspects).await.unwrap();
        for status in 0..3 {
            following.repair_shared(&SharedPlace { follower: 3, key: cells(&[status]) }).await.unwrap();
        }
    }

    /// Compares each follower with what the leader's rows give.
    fn judge(&self, now: i64) -> Result<(), String> {
        let (client, keyspace) = (self.connect().tables, self.cluster.state.borrow());
        let rows = |target| keyspace.rows(target, &client.layout(target), now);
        let bytes = |row: &StoredRow| row.content().map(|cell| cell.value().map(|value| value[0])).collect_vec();
        let mut expected = BTreeMap::<Target, BTreeSet<Vec<Option<u8>>>>::new();
        let mut newest = BTreeMap::<Option<u8>, Vec<(Option<Version>, Option<u8>)>>::new();
        for row in rows(None) {
            let [id, status, mail, _] = bytes(&row)[..] else { unreachable!() };
            if id == Some(0) && self.story == Story::Erasure {
                return Err("the erased key has a row".into());
            }
            let tags =
                row.cells[2].value.iter().flat_map(|set| Cells::read(&set[4..])).map(|tag| Some(tag.value()?[0]));
            let mut add = |follower, row: &[Option<u8>]| {
                expected.entry(Target::Rows(follower)).or_default().extend([row.to_vec()])
            };
            tags.for_each(|tag| add(1, &[tag, id, status]));
            status.filter(|status| *status != 0).inspect(|_| add(0, &[status, id, mail]));
            mail.inspect(|_| add(2, &[mail, id, status]));
            status.inspect(|_| add(3, &[status, id]));
            newest.entry(status).or_default().push((row.newest_cell(), mail));
        }
        // Nothing tells of an expiry, so only rows that one row of the leader has to itself are exact after it.
        let count = if now > START + HOUR { 2 } else { self.followers.all.len() };
        for target in (0..count).map(Target::Rows) {
            let (found, expected) = (
                rows(Some(target)).iter().map(bytes).collect::<BTreeSet<_>>(),
                expected.remove(&target).unwrap_or_default(),
            );
            let keys = |rows: &BTreeSet<Vec<Option<u8>>>| rows.iter().map(|row| row[0]).collect::<BTreeSet<_>>();
            let has_one_owner_each =
                target == Target::Rows(2) && found.is_subset(&expected) && keys(&found) == keys(&expected);
            if found != expected && !has_one_owner_each {
                return Err(format!("{target:?} has {found:?}, not {expected:?}"));
            }
        }
        for status in (0..3).filter(|_| count == 4).map(Some) {
            let found =
                rows(Some(Target::Statics(3))).iter().map(bytes).find(|row| row[0] == status).and_then(|row| row[1]);
            let newest = newest.remove(&status).unwrap_or_default().into_iter().max_set_by_key(|(version, _)| *version);
            if !newest.iter().any(|(_, mail)| *mail == found) && (found.is_some() || !newest.is_empty()) {
                return Err(format!("the static column of {status:?} is {found:?}, not one of {newest:?}"));
            }
        }
        Ok(())
    }
}

fn key_of(record: &Record) -> [u8; 1] {
    [record.cells.as_bytes()[4]]
}

fn play(seed: u64, story: Story, flaw: Option<Flaw>, followers: &Arc<Followers>) -> Result<(), String> {
    let slowest = if matches!(story, Story::Stalls | Story::Erasure) { 9_000 } else { 200 };
    let cluster = Rc::new(Cluster::new(Keyspace::default(), seed, START, slowest));
    let (expires, has_lost_a_writer) = (cluster.below(3) == 0, false.into());
    let history = History {
        cluster: cluster.clone(),
        followers: followers.clone(),
        story,
        flaw,
        expires,
        has_lost_a_writer,
        erased_at: None.into(),
    };
    if story == Story::Rebuild {
        cluster.run(vec![history.begin_with_damage().boxed_local()]);
    }
    let may_tie = story != Story::Snapshots && !expires;
    let second = |index: i64| if may_tie { cluster.below(10) } else { 5 + index };
    let records = (0..3 + cluster.below(5)).map(|index| history.record(second(index))).collect_vec();
    let chunks = records.chunks(if story == Story::Snapshots { 1 } else { 1 + cluster.below(2) as usize });
    let mut tasks = chunks.map(|records| history.deliver(records).boxed_local()).collect_vec();
    tasks.extend(
        matches!(story, Story::Rebuild | Story::Stalls | Story::Erasure).then(|| history.rebuild().boxed_local()),
    );
    tasks.extend((story == Story::Erasure).then(|| history.erase().boxed_local()));
    cluster.run(tasks);
    if story == Story::Stalls && history.has_lost_a_writer.take() {
        cluster.run(vec![history.rebuild().boxed_local()]);
    }
    let judge = |when: &str, now| history.judge(now).map_err(|fault| format!("{story:?}, {when}: {fault}"));
    judge("at rest", cluster.clock.get())?;
    // Whatever a repair has done, the next change must win.
    cluster.run(vec![async { history.write(&[history.record(20)]).await }.boxed_local()]);
    judge("after the next change", cluster.clock.get())?;
    // The claims of deleted and expired rows are gone, and an old record comes.
    cluster.clock.set(START + 300 * HOUR);
    cluster.run(vec![async { history.write(&[history.record(-1)]).await }.boxed_local()]);
    judge("after the grace period", cluster.clock.get())
}

#[test]
fn followers_end_as_their_leader() {
    let (plain, all) = (followers(2), followers(4));
    let stories = [(Story::Snapshots, &plain), (Story::Streams, &all), (Story::Rebuild, &all), (Story::Stalls, &all)];
    let histories = if std::env::var_os("LASTWORD_SAMPLE").is_some() { HISTORIES / 10 } else { HISTORIES };
    assert_none(&failures(histories, |seed| {
        let (story, followers) = stories[seed as usize / 2 % stories.len()];
        play(seed, story, None, followers)
    }));
}

#[test]
fn the_judge_fails_a_read_before_the_claim_and_a_leader_that_goes_first() {
    let plain = followers(2);
    for flaw in [Flaw::ReadsBeforeItClaims, Flaw::WritesTheLeaderFirst] {
        let wrong = failures(1_000, |seed| play(seed, Story::Snapshots, Some(flaw), &plain)).len();
        println!("{wrong} of 1000 histories end wrong");
        assert!(wrong > 0);
    }
}

#[test]
fn an_erased_key_ends_with_no_row_in_any_table() {
    let all = followers(4);
    assert_none(&failures(HISTORIES / 5, |seed| play(seed, Story::Erasure, None, &all)));
    let wrong = failures(1_000, |seed| play(seed, Story::Erasure, Some(Flaw::LooksForErasuresOnlyBefore), &all)).len();
    println!("{wrong} of 1000 histories end wrong if writers do not look again");
    assert!(wrong > 0);
}

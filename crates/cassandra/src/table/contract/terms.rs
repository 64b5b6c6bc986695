//! What a contract contains, and how two contracts are compared. No I/O.

use std::collections::BTreeMap;

use lastword_core::error::{Code, Error, Result};
use lastword_core::model::{Channel, Precision, Unit, now};
use serde::{Deserialize, Serialize};

use crate::store::StateDocument;
use crate::table::Table;
use crate::table::adoption::Unadopted;
use crate::table::generation::Generation;

const NOT_SET: &str = "not set";

/// The strategy and the date settings that all writers of a table share, as stored in `lastword_state`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contract {
    pub(super) strategy: String,
    precision: Precision,
    /// The zone whose days are the ticks, at `day` precision.
    day_timezone: Option<String>,
    /// The names of the strategy's own columns.
    pub(super) own_columns: Vec<String>,
    pub(super) batch: Dating,
    /// `None` until a writer with a `stream` section has started.
    pub(super) stream: Option<Dating>,
    /// `None` in format 1, which is taken to be about the present table.
    pub(super) generation: Option<Generation>,
    /// When the contract was upgraded from format 1, if it was. Marks whose names have no table id then belong to this
    /// table.
    pub(super) upgraded: Option<i64>,
    /// Format 1 does not store this; [`preview`](super::preview) works it out.
    #[serde(default)]
    pub unadopted: Unadopted,
}

/// How one channel reads its dates.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Dating {
    field: Option<String>,
    unit: Option<Unit>,
    format: Option<String>,
    timezone: Option<String>,
    #[serde(default)]
    zoneless: bool,
    /// Whether Debezium's commit times date the deletes, and every record if there is no date field.
    #[serde(default)]
    commit_times: bool,
}

impl StateDocument for Contract {
    const KIND: &'static str = "contract";
    const FORMAT: u64 = 2;
}

impl Contract {
    pub(super) fn of(table: &Table) -> Self {
        let dating = |channel| {
            let settings = table.channel(channel);
            Dating {
                field: settings.modified.as_ref().map(|date| date.field.clone()),
                unit: settings.modified.as_ref().and_then(|date| date.unit),
                zoneless: settings.modified.as_ref().is_some_and(|date| date.zoneless),
                commit_times: table.settings.has_commit_times(channel),
                format: settings.modified.as_ref().and_then(|date| date.format.clone()),
                timezone: settings.timezone.map(|zone| zone.to_string()),
            }
        };
        let ticks = table.ticks;
        Self {
            strategy: table.strategy.name().into(),
            precision: ticks.precision,
            day_timezone: (ticks.precision == Precision::Day).then(|| ticks.timezone.to_string()),
            own_columns: table.layout.own.iter().cloned().collect(),
            batch: dating(Channel::Batch),
            stream: table.settings.stream.as_ref().map(|_| dating(Channel::Stream)),
            generation: Some(table.generation.clone()),
            upgraded: None,
            unadopted: Unadopted::default(),
        }
    }

    /// The contract that a reader compares with `recorded`. A reader parses no dates, so it accepts any
    /// date settings.
    pub(super) fn of_reader(table: &Table, recorded: &Self) -> Self {
        Self { batch: recorded.batch.clone(), stream: None, ..Self::of(table) }
    }

    /// Whether a consumer has ever been configured for the table.
    pub fn has_stream(&self) -> bool {
        self.stream.is_some()
    }

    pub fn began_in_format_1(&self) -> bool {
        self.format_1_until().is_some()
    }

    /// The time until which the table had writers that did not record their deletes.
    pub(in crate::table) fn format_1_until(&self) -> Option<i64> {
        self.upgraded.or_else(|| self.generation.is_none().then(now))
    }

    pub(super) fn is_about(&self, table: &Table) -> bool {
        self.generation.as_ref().is_none_or(|generation| generation.name() == table.generation.name())
    }

    pub fn has_same_terms(&self, other: &Self) -> bool {
        self.terms() == other.terms()
    }

    /// Whether every term that `other` has set is the same here. A term that was not set, such as a new stream's, has
    /// not affected any stored version.
    pub fn keeps_terms_of(&self, other: &Self) -> bool {
        let ours = self.terms();
        other.terms().iter().all(|(term, theirs)| theirs == NOT_SET || ours.get(term) == Some(theirs))
    }

    /// Each setting by its name in the configuration.
    fn terms(&self) -> BTreeMap<String, String> {
        fn shown(value: impl Serialize) -> String {
            serde_json::to_string(&value).ok().filter(|text| text != "null").unwrap_or_else(|| NOT_SET.into())
        }
        let mut terms = BTreeMap::from([
            ("strategy".into(), shown(&self.strategy)),
            ("precision".into(), shown(self.precision)),
            ("the list of the strategy's own columns".into(), shown(&self.own_columns)),
            ("the timezone of a day".into(), shown(&self.day_timezone)),
        ]);
        for (channel, dating) in [("batch", Some(&self.batch)), ("stream", self.stream.as_ref())] {
            terms.extend(dating.into_iter().flat_map(|dating| {
                [
                    (format!("{channel} modified.field"), shown(&dating.field)),
                    (format!("{channel} modified.unit"), shown(dating.unit)),
                    (format!("{channel} modified.format"), shown(&dating.format)),
                    (format!("{channel} modified.zoneless"), shown(dating.zoneless)),
                    (format!("{channel} dating by Debezium's commit times"), shown(dating.commit_times)),
                    (format!("{channel} timezone"), shown(&dating.timezone)),
                ]
            }));
        }
        terms
    }

    /// A loader need not know the stream's settings, so only terms that both sides have can differ.
    pub(super) fn check(&self, recorded: &Self, table: &Table) -> Result<()> {
        let recorded = recorded.terms();
        let mut differences = Vec::new();
        for (term, ours) in self.terms() {
            if let Some(theirs) = recorded.get(&term)
                && *theirs != ours
            {
                differences.push(format!("{term} is {ours} here and {theirs} in the contract"));
            }
        }
        if differences.is_empty() {
            return Ok(());
        }
        let (name, differences) = (&table.name, differences.join("; "));
        Err(Error::new(
            Code::Contract,
            format!(
                "table {name}: this configuration differs from the table's contract: {differences}. Use the contract's \
             settings, or stop every writer and change it on purpose with `lastword init {name} --replace`"
            ),
        ))
    }
}

//! A named way to run a plan.

use chrono_tz::{TZ_VARIANTS, Tz};
use itertools::{Itertools, chain};

use super::fields::{FailurePolicy, Fields};
use crate::calendar::{Moment, Schedule};
use crate::error::{Place, Result, hint};
use crate::template::ValueTemplate;
use crate::vars::Binding;
use crate::yaml::Node;

#[derive(Debug, Clone)]
pub struct Entry {
    pub at: Place,
    pub schedule: Schedule,
    pub deadline: Option<Moment>,
    /// Selectors, whose choices add up. With none, all is run.
    pub select: Vec<(String, Place)>,
    pub vars: Vec<Binding>,
    pub policy: FailurePolicy,
}

impl Entry {
    pub fn read(at: &Place, node: &Node) -> Result<Self> {
        let known = chain!(["cron", "timezone", "deadline", "select", "vars"], FailurePolicy::KEYS).collect_vec();
        let fields = Fields::new(node, "an entry", &known)?;
        let zone = fields.get("timezone", zone)?.unwrap_or(Tz::UTC);
        let schedule = Schedule::new(fields.get("cron", Node::text)?, zone);
        let deadline = |node: &Node| node.text()?.parse().map_err(|_| node.expected(Moment::EXPECTED));
        Ok(Self {
            at: at.clone(),
            schedule: schedule.map_err(|cause| fields.node("cron").unwrap_or(node).at.invalid(cause))?,
            deadline: fields.get("deadline", deadline)?,
            select: fields.list("select", |node| Ok((node.text()?.into(), node.at.clone())))?,
            vars: fields.get("vars", |node| Binding::read_all(node, ValueTemplate::read))?.unwrap_or_default(),
            policy: FailurePolicy::read(&fields)?,
        })
    }
}

fn zone(node: &Node) -> Result<Tz> {
    let name = node.text()?;
    name.parse().map_err(|_| {
        let hint = hint(name, TZ_VARIANTS.iter().map(|zone| zone.name()));
        node.at.invalid(format_args!("`{}` is no time zone such as Europe/Paris{hint}", name.escape_debug()))
    })
}

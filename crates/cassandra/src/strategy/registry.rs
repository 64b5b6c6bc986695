//! The strategies that a program offers, looked up by name.

use std::sync::Arc;

use itertools::Itertools;
use lastword_core::error::{Code, Error, Result};

use super::{Needs, Strategy, eventual, lwt, pause, split_row, timestamp};

/// The strategies that a program offers. The first is the default.
#[derive(Clone)]
pub struct Strategies(Vec<Arc<dyn Strategy>>);

impl Strategies {
    /// The strategies that come with lastword.
    pub fn built_in() -> Self {
        Self(Vec::new())
            .with(timestamp::Timestamp)
            .with(lwt::Lwt)
            .with(split_row::SplitRow)
            .with(pause::Pause)
            .with(eventual::Eventual)
    }

    /// Adds a strategy, in place of any of the same name.
    #[must_use]
    pub fn with(mut self, strategy: impl Strategy + 'static) -> Self {
        match self.0.iter_mut().find(|known| known.name() == strategy.name()) {
            Some(known) => *known = Arc::new(strategy),
            None => self.0.push(Arc::new(strategy)),
        }
        self
    }

    #[doc(hidden)]
    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Strategy>> {
        self.0.iter()
    }

    #[doc(hidden)]
    pub fn find(&self, name: Option<&str>) -> Result<Arc<dyn Strategy>> {
        self.iter().find(|strategy| name.is_none_or(|name| name == strategy.name())).cloned().ok_or_else(|| {
            let (name, known) = (name.unwrap_or_default(), self.names_where(|_| true));
            Error::new(Code::Config, format!("there is no strategy `{name}`; choose {known}"))
        })
    }

    /// The names of the strategies whose needs pass a test, for a message.
    #[doc(hidden)]
    pub fn names_where(&self, test: impl Fn(Needs) -> bool) -> String {
        self.iter().filter(|strategy| test(strategy.needs())).map(|each| format!("`{}`", each.name())).join(" or ")
    }
}

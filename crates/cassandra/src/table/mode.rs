//! The ways in which the engine can run a strategy.

use crate::strategy::Needs;

/// What decides which record wins. It is worked out from a strategy's [`Needs`] when a table is opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The last write wins, and records need no dates.
    Arrival {
        /// Whether consumers hold while a load runs, and then read again.
        holds_stream: bool,
    },
    /// Each cell has a version of its own, which is its write time. A null has none.
    WriteTime { commutes: bool },
    /// A column holds the row's version, and a write is not told whether it was stale.
    VersionColumn { commutes: bool },
    /// A column holds the row's version, and a conditional write compares it.
    Conditional,
}

impl Mode {
    /// Fails, with the reason, if the needs contradict each other.
    pub fn of(needs: Needs) -> Result<Self, &'static str> {
        let Needs { dates, commutes, version_columns, detects_stale, holds_stream, .. } = needs;
        if detects_stale && !(dates && version_columns) {
            return Err("`detects_stale` needs `dates` and `version_columns`, as a condition compares versions");
        }
        if detects_stale && commutes {
            return Err("`detects_stale` excludes `commutes`, as a conditional write cannot choose its write time");
        }
        if commutes && !dates {
            return Err("`commutes` needs `dates`, as without them the order of the writes decides");
        }
        if holds_stream && dates {
            return Err("`holds_stream` excludes `dates`, as versions decide whichever write comes last");
        }
        Ok(match (dates, version_columns, detects_stale) {
            (false, _, _) => Self::Arrival { holds_stream },
            (true, false, _) => Self::WriteTime { commutes },
            (true, true, false) => Self::VersionColumn { commutes },
            (true, true, true) => Self::Conditional,
        })
    }

    /// Whether every record has a date, and its version decides.
    pub fn uses_dates(self) -> bool {
        !matches!(self, Self::Arrival { .. })
    }

    /// Whether each cell has a version of its own.
    pub fn has_cell_versions(self) -> bool {
        matches!(self, Self::WriteTime { .. })
    }

    /// Whether writes may be sent in any order, at once and again.
    pub fn commutes(self) -> bool {
        matches!(self, Self::WriteTime { commutes: true } | Self::VersionColumn { commutes: true })
    }

    /// Whether replies tell a stale record from a written one.
    pub fn detects_stale(self) -> bool {
        self == Self::Conditional
    }

    /// Whether consumers hold while a load runs.
    pub fn holds_stream(self) -> bool {
        self == Self::Arrival { holds_stream: true }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::strategy::Strategies;

    #[test]
    fn each_built_in_strategy_has_its_mode() {
        let modes: Vec<_> = Strategies::built_in().iter().map(|strategy| Mode::of(strategy.needs())).collect();
        let expected = [
            Mode::WriteTime { commutes: true },
            Mode::Conditional,
            Mode::VersionColumn { commutes: true },
            Mode::Arrival { holds_stream: true },
            Mode::Arrival { holds_stream: false },
        ];
        assert_eq!(modes, expected.map(Ok));
    }

    #[test]
    fn a_custom_strategy_may_choose_its_own_columns_and_ask_for_ordered_writes() {
        let none = Needs::default();
        let soft_delete = Needs { dates: true, whole_rows: true, commutes: true, version_columns: true, ..none };
        assert_eq!(Mode::of(soft_delete), Ok(Mode::VersionColumn { commutes: true }));
        let by_channel = Needs { dates: true, channel_column: true, ..none };
        assert_eq!(Mode::of(by_channel), Ok(Mode::WriteTime { commutes: false }));
        let undated_markers = Needs { version_columns: true, ..none };
        assert_eq!(Mode::of(undated_markers), Ok(Mode::Arrival { holds_stream: false }));
    }

    #[test]
    fn needs_that_contradict_each_other_are_refused_by_name() {
        let none = Needs::default();
        let conditional = Needs { dates: true, version_columns: true, detects_stale: true, ..none };
        for (needs, reason) in [
            (Needs { dates: false, ..conditional }, "`detects_stale` needs `dates`"),
            (Needs { version_columns: false, ..conditional }, "and `version_columns`"),
            (Needs { commutes: true, ..conditional }, "`detects_stale` excludes `commutes`"),
            (Needs { commutes: true, ..none }, "`commutes` needs `dates`"),
            (Needs { dates: true, holds_stream: true, ..none }, "`holds_stream` excludes `dates`"),
        ] {
            assert!(Mode::of(needs).is_err_and(|said| said.contains(reason)), "{needs:?}");
        }
    }
}

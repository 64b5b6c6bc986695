//! The rule that both writers share: the most recently modified record wins.

mod contract;
mod dates;
mod model;
mod order;

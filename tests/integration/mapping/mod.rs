//! From a record's fields to rows: expressions, filters, aliases, static columns, and one file for several tables.

mod aliases;
mod expressions;
mod filters;
mod preview;
mod several_tables;
mod statics;

use testkit::*;

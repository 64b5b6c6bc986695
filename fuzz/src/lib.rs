//! What is checked of lastword's parsers. `cargo fuzz` builds them with limits so low that short inputs reach them.

pub mod checks;

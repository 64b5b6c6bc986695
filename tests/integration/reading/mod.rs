//! Reading a table. What holds for every reader is tested under every strategy by HTTP, `get` and the library.

mod explain;
mod export;
mod library;
mod limits;
mod rows;
mod server;
mod status;
mod types;
pub mod ways;

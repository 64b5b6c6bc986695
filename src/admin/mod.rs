//! The commands that set up and examine a deployment.

mod check;
mod connector;
mod foreign;
mod init;
pub mod rejects;
pub mod sample;
mod status;
mod verify;

pub use check::{Verdict, check};
pub use init::{InitOptions, Initialised, init};
pub use status::{Status, TableStatus, status};
pub use verify::{Verification, VerifyOptions, verify};

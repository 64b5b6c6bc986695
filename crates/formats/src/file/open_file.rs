//! What is known of a file once its top has been read.

use std::sync::Arc;

use super::csv::Header;
use super::options::FileOptions;
use crate::folders::Folders;

/// How the rows of a file are written.
#[derive(Debug)]
pub enum Syntax {
    Csv(Box<Header>),
    /// Each row is a JSON object: a line, or an element of an array.
    JsonLines(Folders),
}

/// What the chunks of one file share.
#[derive(Debug)]
pub struct OpenFile {
    pub name: String,
    pub syntax: Syntax,
    pub options: Arc<FileOptions>,
}

//! Text that knows, through any rewriting, which line of its file each byte stands for.

use std::ops::Range;

use regex::{Captures, Regex};

#[derive(Debug, Clone, Default)]
pub struct Traced {
    pub text: String,
    lines: Vec<u32>,
}

impl Traced {
    pub fn new(text: &str) -> Self {
        let mut traced = Self::default();
        for (piece, line) in text.split_inclusive('\n').zip(1..) {
            traced.push(piece, line);
        }
        traced
    }

    pub fn push(&mut self, piece: &str, line: u32) {
        self.text += piece;
        self.lines.resize(self.text.len(), line);
    }

    pub fn append(&mut self, other: &Self, range: Range<usize>) {
        self.text += &other.text[range.clone()];
        self.lines.extend(&other.lines[range]);
    }

    pub fn line(&self, offset: usize) -> u32 {
        self.lines.get(offset).or(self.lines.last()).copied().unwrap_or(1)
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { text: self.text[range.clone()].into(), lines: self.lines[range].into() }
    }

    /// Replaces each match for which `with` has a text.
    pub fn replace(&self, pattern: &Regex, mut with: impl FnMut(&Captures<'_>) -> Option<String>) -> Self {
        let (mut replaced, mut done) = (Self::default(), 0);
        for found in pattern.captures_iter(&self.text) {
            let (Some(new), whole) = (with(&found), found.get_match()) else { continue };
            replaced.append(self, done..whole.start());
            replaced.push(&new, self.line(whole.start()));
            done = whole.end();
        }
        replaced.append(self, done..self.text.len());
        replaced
    }
}

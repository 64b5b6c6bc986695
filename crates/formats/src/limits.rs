//! What every row and message must be: short enough, and UTF-8.

use lastword_core::model::{Cause, Reject};

/// The longest row or message, in bytes. It bounds memory when a quote is left open. A fuzzer's short inputs must
/// reach this limit and the next.
pub const LONGEST_RECORD: usize = if cfg!(fuzzing) { 2048 } else { 32 << 20 };

/// The size of a read of text, and so how much of a file is searched for its header.
pub const BLOCK: usize = if cfg!(fuzzing) { 64 } else { 1 << 20 };

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A row or message as text.
pub fn utf8(bytes: &[u8]) -> Result<&str, Reject> {
    str::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to();
        let message =
            format!("byte {} (0x{:02X}) is not UTF-8; send UTF-8, or set a file's `encoding`", at + 1, bytes[at]);
        Reject::new(Cause::Syntax, message)
    })
}

pub fn check_length(bytes: usize) -> Result<(), Reject> {
    if bytes > LONGEST_RECORD {
        return Err(Reject::new(Cause::Size, format!("it has {bytes} bytes, and the limit is 32 MiB")));
    }
    Ok(())
}

pub fn text_of(bytes: &[u8]) -> Result<&str, Reject> {
    check_length(bytes.len())?;
    utf8(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))
}

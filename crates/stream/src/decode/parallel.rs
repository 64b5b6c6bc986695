//! Decodes a run of messages on all cores, with the very results that decoding them one by one would give.
//!
//! A decoder learns from messages, as when a delete tells it to skip the tombstone that follows. But most messages
//! teach it nothing. So the run is split into shares. The decoder takes the first, and a copy of it takes each other:
//!
//! | Share | Decoded by | Which then knows | So the share |
//! |---|---|---|---|
//! | 1 | the decoder | what it knew before | counts |
//! | 2 | a copy | what it knew before | counts |
//! | 3 | a copy | more | is decoded again by the decoder, which learns the same |
//! | 4 | a copy | what it knew before | is decoded again, as the copy lacked what share 3 has taught |

use std::ops::Range;
use std::sync::Arc;

use futures::executor::block_on;
use itertools::Itertools;
use tokio::task::spawn_blocking;

use super::{DecodedMessage, Decoder};
use crate::kafka::Message;
use lastword_core::error::Result;

/// A share is worth another thread from this many messages on, or from this many bytes.
const SHARE_MESSAGES: usize = if cfg!(test) { 2 } else { 256 };
const SHARE_BYTES: usize = 256 << 10;

/// One for each message, in order. An error is the last: its message and those after it can be given again.
type Readings = Vec<Result<DecodedMessage>>;

/// A decoder that has other threads help it with long runs of messages.
pub struct ParallelDecoder {
    pub decoder: Decoder,
    cores: usize,
    /// Whether the last long run taught it nothing. While runs do, the work of copies would be wasted.
    is_steady: bool,
}

impl ParallelDecoder {
    pub fn new(decoder: Decoder, cores: usize) -> Self {
        Self { decoder, cores, is_steady: false }
    }

    /// Blocks, and must be called within a runtime.
    pub fn decode_all(&mut self, messages: &Arc<Vec<Message>>, now: i64) -> Readings {
        let bytes: usize = messages.iter().map(Message::size).sum();
        let shares = (messages.len() / SHARE_MESSAGES).max(bytes / SHARE_BYTES).min(messages.len()).min(self.cores);
        if shares < 2 {
            return one_by_one(&mut self.decoder, messages, now);
        }
        let before = self.decoder.clone();
        // Copies share the mapping. Until it has seen every field, the order of messages decides whether one of them
        // is taken for misspelt.
        let readings = if self.is_steady && before.mapping.has_seen_every_expression_field() {
            self.share_out(&before, messages, messages.len().div_ceil(shares), now)
        } else {
            one_by_one(&mut self.decoder, messages, now)
        };
        self.is_steady = self.decoder.agrees_with(&before);
        readings
    }

    /// `before` is the decoder as it is now, and `length` the number of messages in a share.
    fn share_out(&mut self, before: &Decoder, messages: &Arc<Vec<Message>>, length: usize, now: i64) -> Readings {
        let share_from = |start: usize| start..messages.len().min(start + length);
        let start_copy = |share: Range<usize>| {
            let (mut copy, messages) = (before.clone(), Arc::clone(messages));
            spawn_blocking(move || {
                let readings = one_by_one(&mut copy, &messages[share], now);
                (readings, copy)
            })
        };
        let later_shares = (length..messages.len()).step_by(length).map(share_from).collect_vec();
        let copies = later_shares.iter().cloned().map(start_copy).collect_vec();

        let mut readings = one_by_one(&mut self.decoder, &messages[..length], now);
        for (share, working) in later_shares.into_iter().zip(copies) {
            if matches!(readings.last(), Some(Err(_))) {
                break;
            }
            readings.extend(match block_on(working) {
                Ok((of_copy, copy)) if self.decoder.agrees_with(before) && copy.agrees_with(before) => of_copy,
                _ => one_by_one(&mut self.decoder, &messages[share], now),
            });
        }
        readings
    }
}

fn one_by_one(decoder: &mut Decoder, messages: &[Message], now: i64) -> Readings {
    let mut readings = Vec::with_capacity(messages.len());
    for message in messages {
        readings.push(decoder.decode(message, now));
        if matches!(readings.last(), Some(Err(_))) {
            break;
        }
    }
    readings
}

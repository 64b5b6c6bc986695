//! Bounds the memory of the chunks that the workers have, or that wait for them.
//!
//! Counting chunks is not enough: one with a huge row or block in it is far larger than the others.

use crossbeam_channel::{Receiver, Sender};

/// The reader's account of the bytes that it has handed over.
pub struct InFlight {
    bytes: usize,
    limit: usize,
    returned: Receiver<usize>,
}

/// A worker's way to give bytes back.
#[derive(Clone)]
pub struct Returns(Sender<usize>);

/// Gives its bytes back when it is dropped, so also if its worker fails.
pub struct Claim<'a> {
    returns: &'a Returns,
    bytes: usize,
}

impl InFlight {
    pub fn new(limit: usize) -> (Self, Returns) {
        let (sender, returned) = crossbeam_channel::unbounded();
        (Self { bytes: 0, limit, returned }, Returns(sender))
    }

    /// Waits until `bytes` more are within the limit, or nothing else is in flight. Answers false if the workers have
    /// all ended before that.
    pub fn admit(&mut self, bytes: usize) -> bool {
        self.bytes -= self.returned.try_iter().sum::<usize>();
        while self.bytes > 0 && self.bytes + bytes > self.limit {
            let Ok(returned) = self.returned.recv() else { return false };
            self.bytes -= returned;
        }
        self.bytes += bytes;
        true
    }
}

impl Returns {
    pub fn when_dropped(&self, bytes: usize) -> Claim<'_> {
        Claim { returns: self, bytes }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        // This fails only if the reader has ended, and so waits for nothing.
        let _ = self.returns.0.send(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_waits_for_room_unless_it_is_alone() {
        let (mut in_flight, returns) = InFlight::new(10);
        assert!(in_flight.admit(50));
        drop(returns.when_dropped(50));
        assert!(in_flight.admit(6) && in_flight.admit(4));
        drop(returns.when_dropped(4));
        // With no worker left, the answer shows whether it would have to wait.
        drop(returns);
        assert!(!in_flight.admit(5));
        assert!(in_flight.admit(4));
    }
}

//! The rule of release 0.1.0: a rank is 1 plus the number of ties that the log has among the last `window` offsets.

use super::log::{Log, Message};
use lastword_core::model::{Rank, Tick, Version};

pub fn version(log: &Log, message: &Message) -> Version {
    let recent = log.read(message.offset - log.window).take_while(|earlier| earlier.offset < message.offset);
    let ties = recent.filter(|earlier| (earlier.key, earlier.tick) == (message.key, message.tick)).count() as i64;
    Version::of(Tick::from_micros(message.tick), Rank::new(1 + ties))
}

//! A set of tokens, from which ranges can be taken away.

use std::ops::RangeInclusive;

use lastword_core::model::Token;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenRanges(Vec<RangeInclusive<Token>>);

impl TokenRanges {
    pub fn of(tokens: RangeInclusive<Token>) -> Self {
        Self(vec![tokens])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn meets(&self, tokens: &RangeInclusive<Token>) -> bool {
        self.0.iter().any(|range| range.start() <= tokens.end() && tokens.start() <= range.end())
    }

    pub fn remove(&mut self, taken: &RangeInclusive<Token>) {
        let mut left = Vec::new();
        for range in &self.0 {
            if range.start() < taken.start() {
                left.push(*range.start()..=taken.start().previous().min(*range.end()));
            }
            if range.end() > taken.end() {
                left.push(taken.end().next().max(*range.start())..=*range.end());
            }
        }
        self.0 = left;
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_token_is_there_until_a_range_has_covered_it() {
        let tokens: Vec<Token> =
            [i64::MIN, i64::MIN + 1].into_iter().chain(-4..4).chain([i64::MAX]).map(Token::new).collect();
        for seed in 0..500 {
            let mut random = StdRng::seed_from_u64(seed);
            let (mut ranges, mut removed) = (TokenRanges::of(Token::MIN..=Token::MAX), Vec::new());
            for _ in 0..6 {
                let [a, b] = [(); 2].map(|()| *tokens.choose(&mut random).unwrap());
                ranges.remove(&(a.min(b)..=a.max(b)));
                removed.push(a.min(b)..=a.max(b));
                let has = |ranges: &[RangeInclusive<Token>], token| ranges.iter().any(|range| range.contains(token));
                assert!(tokens.iter().all(|token| has(&ranges.0, token) != has(&removed, token)), "seed {seed}");
                assert!(ranges.0.iter().all(|range| !range.is_empty()), "seed {seed}");
            }
        }
    }
}

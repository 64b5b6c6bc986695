#![no_main]

use lastword_fuzz::checks::{expression, sow};

libfuzzer_sys::fuzz_target!(init: sow(expression::seeds), |input: &[u8]| expression::check(input));

//! Numbers in decimal notation, read exactly.
//!
//! `-12.50e3` has the digits `-1250` and the scale `-1`: it is -1250 × 10¹. No float is involved,
//! and up to 38 digits nothing is allocated.

use bigdecimal::num_bigint::{BigInt, Sign};
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

/// The most digits that a number may have, and the furthest that its point may lie from the last.
pub const MAX_DIGITS: usize = 10_000;

/// Why text is not a [`Numeral`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    NotANumber,
    TooLong,
}

/// A number as it was written.
#[derive(Debug, Clone, Copy)]
pub struct Numeral<'a> {
    negative: bool,
    /// The digits before and after the point, less the zeros that lead the number.
    digits: [&'a str; 2],
    /// How many places the point lies to the left of the end of the digits.
    pub scale: i32,
}

impl<'a> Numeral<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Unreadable> {
        let (negative, unsigned) = split_sign(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return Err(Unreadable::NotANumber);
        }
        let scale = fraction.len() as i64 - i64::from(exponent(rest)?);
        let whole = whole.trim_start_matches('0');
        let fraction = if whole.is_empty() { fraction.trim_start_matches('0') } else { fraction };
        if whole.len() + fraction.len() > MAX_DIGITS || scale.unsigned_abs() > MAX_DIGITS as u64 {
            return Err(Unreadable::TooLong);
        }
        Ok(Self { negative, digits: [whole, fraction], scale: scale as i32 })
    }

    fn digit_values(&self) -> impl DoubleEndedIterator<Item = u8> {
        self.digits[0].bytes().chain(self.digits[1].bytes()).map(|digit| digit - b'0')
    }

    /// How many digits the number has before its point, once the exponent is applied.
    pub fn whole_digits(&self) -> usize {
        (self.digits[0].len() + self.digits[1].len()).saturating_add_signed(-self.scale as isize)
    }

    pub fn is_whole(&self) -> bool {
        self.digit_values().rev().take(self.scale.max(0) as usize).all(|digit| digit == 0)
    }

    /// The digits as one integer, if it fits.
    pub fn small_digits(&self) -> Option<i128> {
        if self.digits[0].len() + self.digits[1].len() > 38 {
            return None;
        }
        let magnitude = self.digit_values().fold(0, |sum, digit| sum * 10 + i128::from(digit));
        Some(if self.negative { -magnitude } else { magnitude })
    }

    /// The digits as one integer.
    pub fn big_digits(&self) -> BigInt {
        let sign = if self.negative { Sign::Minus } else { Sign::Plus };
        BigInt::from_radix_be(sign, &self.digit_values().collect::<Vec<_>>(), 10).unwrap_or_default()
    }

    /// The number times `factor`, rounded down, if that fits.
    pub fn small_floor(&self, factor: i64) -> Option<i128> {
        let quick = || {
            let product = self.small_digits()?.checked_mul(factor.into())?;
            let power = 10_i128.checked_pow(self.scale.unsigned_abs())?;
            if self.scale > 0 { Some(product.div_euclid(power)) } else { product.checked_mul(power) }
        };
        quick().or_else(|| self.big_floor(factor).to_i128())
    }

    /// The number times `factor`, rounded down.
    pub fn big_floor(&self, factor: i64) -> BigInt {
        let product = BigDecimal::new(self.big_digits() * factor, self.scale.into());
        product.with_scale_round(0, RoundingMode::Floor).into_bigint_and_scale().0
    }
}

/// Whether `text` starts with a minus, and what follows its sign.
pub fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// The digits that `text` starts with, and the rest.
pub fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn exponent(text: &str) -> Result<i32, Unreadable> {
    if text.is_empty() {
        return Ok(0);
    }
    let signed = text.strip_prefix(['e', 'E']).ok_or(Unreadable::NotANumber)?;
    match split_digits(split_sign(signed).1) {
        (digits, "") if !digits.is_empty() => signed.parse().map_err(|_| Unreadable::TooLong),
        _ => Err(Unreadable::NotANumber),
    }
}

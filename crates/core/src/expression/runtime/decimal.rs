//! Exact numbers, with the digits after the point that PostgreSQL's `numeric` gives each result.

use std::cmp::Ordering;
use std::fmt;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{Signed, ToPrimitive, Zero};

use crate::model::Reason;
use crate::model::numeral::{MAX_DIGITS, Numeral};

pub const DIVISION_BY_ZERO: &str = "the expression divides by zero; write NULLIF(divisor, 0) to get a null instead";

/// Digits, and how many of them stand after the point: 1.50 is 150 and 2.
#[derive(Debug, Clone)]
pub enum Decimal {
    Small(i64, u32),
    /// Only for digits that do not fit the other.
    Big(Box<BigInt>, u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    /// A half goes away from zero.
    Nearest,
    Floor,
    Ceiling,
    TowardZero,
}

fn too_long() -> Reason {
    format!("a number in the expression is past the limit of {MAX_DIGITS} digits").into()
}

fn power(exponent: u32) -> BigInt {
    BigInt::from(10).pow(exponent)
}

fn quotient<T: Signed + PartialOrd + Clone>(dividend: T, divisor: T, rounding: Rounding) -> T {
    let is_negative = dividend.is_negative() != divisor.is_negative();
    let rest = (dividend.clone() % divisor.clone()).abs();
    let goes_outward = match rounding {
        _ if rest.is_zero() => false,
        Rounding::Nearest => rest.clone() >= divisor.abs() - rest,
        Rounding::Floor => is_negative,
        Rounding::Ceiling => !is_negative,
        Rounding::TowardZero => false,
    };
    let toward_zero = dividend / divisor;
    match (goes_outward, is_negative) {
        (false, _) => toward_zero,
        (true, true) => toward_zero - T::one(),
        (true, false) => toward_zero + T::one(),
    }
}

impl From<i64> for Decimal {
    fn from(integer: i64) -> Self {
        Self::Small(integer, 0)
    }
}

impl Decimal {
    fn big(digits: BigInt, scale: i64) -> Result<Self, Reason> {
        /// A digit is 3.322 bits.
        const MAX_BITS: u64 = MAX_DIGITS as u64 * 3322 / 1000;
        if scale.unsigned_abs() > MAX_DIGITS as u64 {
            return Err(too_long());
        }
        let (digits, scale) = if scale < 0 { (digits * power(-scale as u32), 0) } else { (digits, scale as u32) };
        match digits.to_i64() {
            Some(small) => Ok(Self::Small(small, scale)),
            None if digits.bits() > MAX_BITS => Err(too_long()),
            None => Ok(Self::Big(digits.into(), scale)),
        }
    }

    fn new(digits: i128, scale: i64) -> Result<Self, Reason> {
        match i64::try_from(digits) {
            Ok(small) if (0..=MAX_DIGITS as i64).contains(&scale) => Ok(Self::Small(small, scale as u32)),
            _ => Self::big(digits.into(), scale),
        }
    }

    /// For text that is known to be a number.
    pub fn parse(text: &str) -> Result<Self, Reason> {
        let numeral = Numeral::parse(text).map_err(|_| too_long())?;
        match numeral.small_digits() {
            Some(digits) => Self::new(digits, numeral.scale.into()),
            None => Self::big(numeral.big_digits(), numeral.scale.into()),
        }
    }

    /// From digits in two's complement.
    pub fn from_bytes(digits: &[u8], scale: i32) -> Result<Self, Reason> {
        match digits {
            [first, rest @ ..] if rest.len() < 16 => {
                let small = rest.iter().fold(i128::from(*first as i8), |sum, byte| sum << 8 | i128::from(*byte));
                Self::new(small, scale.into())
            }
            _ => Self::big(BigInt::from_signed_bytes_be(digits), scale.into()),
        }
    }

    /// Appends the digits in two's complement, in as few bytes as hold them.
    pub fn push_digits(&self, out: &mut Vec<u8>) {
        match self {
            Self::Small(digits, _) => {
                let sign_bits = (digits ^ (digits >> 63)).leading_zeros() as usize;
                out.extend_from_slice(&digits.to_be_bytes()[(sign_bits - 1) / 8..]);
            }
            Self::Big(digits, _) => out.extend(digits.to_signed_bytes_be()),
        }
    }

    pub fn scale(&self) -> u32 {
        match self {
            Self::Small(_, scale) | Self::Big(_, scale) => *scale,
        }
    }

    /// The digits with `zeros` after them, if that fits.
    fn small_digits(&self, zeros: u32) -> Option<i128> {
        match self {
            Self::Small(digits, _) if zeros == 0 => Some((*digits).into()),
            Self::Small(digits, _) => i128::from(*digits).checked_mul(10_i128.checked_pow(zeros)?),
            Self::Big(..) => None,
        }
    }

    fn big_digits(&self, zeros: u32) -> BigInt {
        match self {
            Self::Small(digits, _) => power(zeros) * digits,
            Self::Big(digits, _) => power(zeros) * &**digits,
        }
    }

    /// The digits of two numbers at the larger of their scales.
    fn small_pair(&self, other: &Self) -> Option<(i128, i128)> {
        let scale = self.scale().max(other.scale());
        self.small_digits(scale - self.scale()).zip(other.small_digits(scale - other.scale()))
    }

    fn big_pair(&self, other: &Self) -> (BigInt, BigInt) {
        let scale = self.scale().max(other.scale());
        (self.big_digits(scale - self.scale()), other.big_digits(scale - other.scale()))
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        self.small_pair(other).map(|(a, b)| a.cmp(&b)).unwrap_or_else(|| {
            let (a, b) = self.big_pair(other);
            a.cmp(&b)
        })
    }

    pub fn is_negative(&self) -> bool {
        match self {
            Self::Small(digits, _) => *digits < 0,
            Self::Big(digits, _) => digits.is_negative(),
        }
    }

    fn check_divisor(&self) -> Result<(), Reason> {
        if matches!(self, Self::Small(0, _)) { Err(DIVISION_BY_ZERO.into()) } else { Ok(()) }
    }

    /// An operation on the digits of two numbers at the larger of their scales.
    fn aligned(
        &self,
        other: &Self,
        small: impl Fn(i128, i128) -> Option<i128>,
        big: impl Fn(BigInt, BigInt) -> BigInt,
    ) -> Result<Self, Reason> {
        let scale = self.scale().max(other.scale()).into();
        if let Some(digits) = self.small_pair(other).and_then(|(a, b)| small(a, b)) {
            return Self::new(digits, scale);
        }
        let (a, b) = self.big_pair(other);
        Self::big(big(a, b), scale)
    }

    pub fn plus(&self, other: &Self) -> Result<Self, Reason> {
        self.aligned(other, i128::checked_add, |a, b| a + b)
    }

    pub fn minus(&self, other: &Self) -> Result<Self, Reason> {
        self.aligned(other, i128::checked_sub, |a, b| a - b)
    }

    pub fn remainder(&self, divisor: &Self) -> Result<Self, Reason> {
        divisor.check_divisor()?;
        self.aligned(divisor, i128::checked_rem, |a, b| a % b)
    }

    pub fn times(&self, other: &Self) -> Result<Self, Reason> {
        let scale = i64::from(self.scale() + other.scale());
        match self.small_digits(0).zip(other.small_digits(0)) {
            Some((a, b)) => Self::new(a * b, scale),
            None => Self::big(self.big_digits(0) * other.big_digits(0), scale),
        }
    }

    /// The quotient to at least 16 significant digits, which PostgreSQL estimates from groups of four.
    pub fn divided_by(&self, divisor: &Self) -> Result<Self, Reason> {
        let ((place, lead), (divisor_place, divisor_lead)) = (self.leading_group(), divisor.leading_group());
        let quotient_place = place - divisor_place - i64::from(lead <= divisor_lead);
        let scale = (16 - 4 * quotient_place).max(self.scale().max(divisor.scale()).into()).min(1000);
        self.quotient(divisor, scale, Rounding::Nearest)
    }

    /// The place, as a power of 10,000, and the value of the first group of four digits that is not zero.
    fn leading_group(&self) -> (i64, u128) {
        let (first_digits, length) = match self {
            Self::Small(0, _) => return (0, 0),
            Self::Small(digits, _) => (u128::from(digits.unsigned_abs()), digits.unsigned_abs().ilog10() as usize + 1),
            Self::Big(digits, _) => {
                let text = digits.magnitude().to_string();
                (text[..4].parse().unwrap_or(1), text.len())
            }
        };
        let exponent = length as i64 - 1 - i64::from(self.scale());
        let group = first_digits * 10_u128.pow(exponent.rem_euclid(4) as u32) / 10_u128.pow(first_digits.ilog10());
        (exponent.div_euclid(4), group)
    }

    /// The quotient with `scale` digits after its point. A negative scale rounds to tens, hundreds and so on.
    pub fn quotient(&self, divisor: &Self, scale: i64, rounding: Rounding) -> Result<Self, Reason> {
        divisor.check_divisor()?;
        if scale.unsigned_abs() > MAX_DIGITS as u64 {
            return Err(too_long());
        }
        let shift = scale + i64::from(divisor.scale()) - i64::from(self.scale());
        let (zeros, divisor_zeros) = (shift.max(0) as u32, (-shift).max(0) as u32);
        match self.small_digits(zeros).zip(divisor.small_digits(divisor_zeros)) {
            Some((a, b)) => Self::new(quotient(a, b, rounding), scale),
            None => Self::big(quotient(self.big_digits(zeros), divisor.big_digits(divisor_zeros), rounding), scale),
        }
    }

    pub fn round(&self, scale: i64, rounding: Rounding) -> Result<Self, Reason> {
        if scale == i64::from(self.scale()) { Ok(self.clone()) } else { self.quotient(&1.into(), scale, rounding) }
    }

    pub fn is_whole(&self) -> bool {
        self.scale() == 0 || matches!(self.remainder(&1.into()), Ok(Self::Small(0, _)))
    }

    /// Whether it has at most this many digits, with those after the point.
    pub fn has_at_most(&self, precision: u32) -> bool {
        match self {
            Self::Small(digits, _) => digits.unsigned_abs().checked_ilog10().is_none_or(|log| log < precision),
            Self::Big(digits, _) => (&**digits / power(precision)).is_zero(),
        }
    }

    /// As text, with no zeros at the end of its fraction, so that equal numbers give equal text.
    pub fn shortest(&self) -> String {
        let text = self.to_string();
        if self.scale() == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = match self {
            Self::Small(digits, _) => digits.unsigned_abs().to_string(),
            Self::Big(digits, _) => digits.magnitude().to_string(),
        };
        let (sign, scale) = (if self.is_negative() { "-" } else { "" }, self.scale() as usize);
        let padded = format!("{digits:0>width$}", width = scale + 1);
        let (whole, fraction) = padded.split_at(padded.len() - scale);
        write!(f, "{sign}{whole}{}{fraction}", if scale == 0 { "" } else { "." })
    }
}

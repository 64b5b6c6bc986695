//! The value of a term for one record. An argument is evaluated only when its value is needed.

use std::cmp::Ordering;

use super::calendar::{self, OUT_OF_RANGE};
use super::cast::Cast;
use super::decimal::{Decimal, Rounding};
use super::like::Pattern;
use super::term::{Function, Op, Term};
use super::text::{TextFunction, check_size};
use super::value::{Value, mistyped};
use super::{arithmetic, hash};
use crate::expression::syntax::{Comparison, Modifier};
use crate::model::{Datum, Reason, Reject};

type Slots<'a> = &'a [Option<Datum<'a>>];
type Outcome<T> = Result<T, Box<Reject>>;

impl Term {
    #[inline]
    pub fn evaluate<'a>(&'a self, slots: Slots<'a>) -> Outcome<Value<'a>> {
        match &self.op {
            Op::Constant(value) => Ok(value.borrowed()),
            Op::Field(field) => field.read(slots, &self.ty).map_err(|reason| self.reject(reason)),
            Op::Call(function) => self.call(function, slots),
            Op::Case { has_operand } => self.case(*has_operand, slots),
            Op::Coalesce => self.coalesce(slots),
            Op::NullIf => self.null_if(slots),
            Op::Greatest => self.extreme(Ordering::Greater, slots),
            Op::Least => self.extreme(Ordering::Less, slots),
            Op::Join => self.join(slots),
            _ => self.predicate(slots).map(Value::from),
        }
    }

    fn predicate(&self, slots: Slots<'_>) -> Outcome<Option<bool>> {
        if matches!(self.op, Op::And | Op::Or) {
            let truths = self.args.iter().map(|arg| Ok(arg.evaluate(slots)?.truth()));
            return decide(matches!(self.op, Op::Or), truths);
        }
        let (left, ty) = (self.args[0].evaluate(slots)?, &self.args[0].ty);
        let order = |right: &Self| -> Outcome<Option<Ordering>> { Ok(left.compare(&right.evaluate(slots)?, ty)) };
        let holds = |comparison, right| Ok(order(right)?.map(|order| satisfies(order, comparison)));
        match self.op {
            Op::Is(None) => Ok(Some(left.is_null())),
            Op::Is(truth) => Ok(Some(left.truth() == truth)),
            Op::Compare(comparison) => holds(comparison, &self.args[1]),
            Op::In => decide(true, self.args[1..].iter().map(|item| holds(Comparison::Equal, item))),
            Op::Between => {
                let bounds = [Comparison::GreaterOrEqual, Comparison::LessOrEqual].into_iter().zip(&self.args[1..]);
                decide(false, bounds.map(|(comparison, bound)| holds(comparison, bound)))
            }
            Op::Distinct => {
                let right = self.args[1].evaluate(slots)?;
                Ok(Some(left.compare(&right, ty).map_or(left.is_null() != right.is_null(), Ordering::is_ne)))
            }
            _ => Err(self.reject(mistyped())),
        }
    }

    fn case<'a>(&'a self, has_operand: bool, slots: Slots<'a>) -> Outcome<Value<'a>> {
        let operand = if has_operand { self.args[0].evaluate(slots)? } else { Value::Bool(true) };
        let mut branches = &self.args[usize::from(has_operand)..];
        while let [when, then, later @ ..] = branches {
            if operand.compare(&when.evaluate(slots)?, &when.ty) == Some(Ordering::Equal) {
                return then.evaluate(slots);
            }
            branches = later;
        }
        branches[0].evaluate(slots)
    }

    fn coalesce<'a>(&'a self, slots: Slots<'a>) -> Outcome<Value<'a>> {
        let mut values = self.args.iter().map(|arg| arg.evaluate(slots));
        values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))
    }

    fn null_if<'a>(&'a self, slots: Slots<'a>) -> Outcome<Value<'a>> {
        let (value, unwanted) = (self.args[0].evaluate(slots)?, self.args[1].evaluate(slots)?);
        Ok(if value.compare(&unwanted, &self.ty) == Some(Ordering::Equal) { Value::Null } else { value })
    }

    fn extreme<'a>(&'a self, better: Ordering, slots: Slots<'a>) -> Outcome<Value<'a>> {
        let mut best = Value::Null;
        for arg in &self.args {
            let value = arg.evaluate(slots)?;
            if best.is_null() || value.compare(&best, &self.ty) == Some(better) {
                best = value;
            }
        }
        Ok(best)
    }

    fn join<'a>(&'a self, slots: Slots<'a>) -> Outcome<Value<'a>> {
        let Value::Text(separator) = self.args[0].evaluate(slots)? else {
            // As with any function, a failure of another argument still counts.
            return self.args[1..].iter().try_for_each(|arg| arg.evaluate(slots).map(drop)).map(|()| Value::Null);
        };
        let (mut joined, mut before) = (String::new(), "");
        for arg in &self.args[1..] {
            if let Value::Text(text) = arg.evaluate(slots)? {
                check_size(joined.len() + before.len() + text.len()).map_err(|reason| self.reject(reason))?;
                joined.extend([before, &text]);
                before = &separator;
            }
        }
        Ok(Value::Text(joined.into()))
    }

    fn call<'a>(&'a self, function: &Function, slots: Slots<'a>) -> Outcome<Value<'a>> {
        let first = self.args[0].evaluate(slots)?;
        let result = match &self.args[1..] {
            [] => self.apply(function, first, &[]),
            [second] => self.apply(function, first, &[second.evaluate(slots)?]),
            [second, third, ..] => self.apply(function, first, &[second.evaluate(slots)?, third.evaluate(slots)?]),
        };
        result.map_err(|reason| self.reject(reason))
    }

    fn apply<'a>(&self, function: &Function, first: Value<'a>, rest: &[Value]) -> Result<Value<'a>, Reason> {
        use Value::{Bool, Int, Text, Timestamp};
        if first.is_null() || rest.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        let (from, to) = (&self.args[0].ty, &self.ty);
        match (function, first, rest) {
            (Function::Not, Bool(truth), []) => Ok(Bool(!truth)),
            (&Function::Cast { zone, may_lose }, value, []) => Cast { from, to, zone, may_lose }.apply(value),
            (Function::Fit(Modifier::Length(length)), Text(text), []) => {
                TextFunction::Left.apply(text, &[Int((*length).into())])
            }
            (&Function::Fit(Modifier::Digits { precision, scale }), Value::Decimal(number), []) => {
                fit(&number, precision, scale).map(Value::Decimal)
            }
            (Function::Arithmetic(operator), left, [right]) => arithmetic::binary(*operator, &left, right, to),
            (Function::Quotient, Value::Decimal(dividend), [Value::Decimal(divisor)]) => {
                dividend.quotient(divisor, 0, Rounding::TowardZero).map(Value::Decimal)
            }
            (Function::Negate, number, []) => arithmetic::negate(&number, to),
            (Function::Abs, number, []) => arithmetic::abs(number, to),
            (Function::Round(rounding), number, []) => arithmetic::round(&number, 0, *rounding),
            (Function::Round(rounding), number, [Int(scale)]) => arithmetic::round(&number, *scale, *rounding),
            (Function::Concat, Text(left), [Text(right)]) => {
                check_size(left.len() + right.len()).map(|()| Text((left.into_owned() + right).into()))
            }
            (Function::Text(function), Text(text), _) => function.apply(text, rest),
            (Function::Matches(pattern), Text(text), []) => Ok(Bool(pattern.matches(&text))),
            (&Function::Like { escape, ignores_case }, Text(text), [Text(pattern)]) => {
                Pattern::new(pattern, escape, ignores_case).map(|pattern| Bool(pattern.matches(&text)))
            }
            (Function::Md5, value, []) => hash::md5(value, from).map(|digest| Text(digest.into())),
            (Function::Bucket, value, [Int(buckets)]) => hash::bucket(value, from, *buckets).map(Int),
            (Function::AddInterval(interval, zone), start, []) => {
                calendar::add_interval(&start, *interval, *zone).map(Timestamp)
            }
            (Function::Truncate(period, zone), Timestamp(millis), []) => period.start(millis, *zone).map(Timestamp),
            (Function::Extract(part, zone), value, []) => part.of(&value, *zone).map(Value::Decimal),
            (Function::Format(format, zone), Timestamp(millis), []) => {
                calendar::local(millis, *zone).map(|local| Text(format.apply(&local).into()))
            }
            (Function::FromEpoch, Value::Decimal(seconds), []) => match seconds.round(3, Rounding::Floor)? {
                Decimal::Small(millis, _) => Ok(Timestamp(millis)),
                Decimal::Big(..) => Err(OUT_OF_RANGE.into()),
            },
            _ => Err(mistyped()),
        }
    }
}

/// AND, which one false decides, or OR, which one true decides. A failure counts only if nothing decides.
fn decide(deciding: bool, truths: impl Iterator<Item = Outcome<Option<bool>>>) -> Outcome<Option<bool>> {
    let mut undecided = Ok(Some(!deciding));
    for truth in truths {
        match truth {
            Ok(Some(truth)) if truth == deciding => return Ok(Some(deciding)),
            Ok(None) | Err(_) if undecided.is_ok() => undecided = truth,
            _ => {}
        }
    }
    undecided
}

fn satisfies(order: Ordering, comparison: Comparison) -> bool {
    match comparison {
        Comparison::Equal => order.is_eq(),
        Comparison::NotEqual => order.is_ne(),
        Comparison::Less => order.is_lt(),
        Comparison::LessOrEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterOrEqual => order.is_ge(),
    }
}

fn fit(number: &Decimal, precision: u16, scale: u16) -> Result<Decimal, Reason> {
    let rounded = number.round(scale.into(), Rounding::Nearest)?;
    if !rounded.has_at_most(precision.into()) {
        return Err(Reason::of_value(&number.to_string(), format_args!("does not fit decimal({precision}, {scale})")));
    }
    Ok(rounded)
}

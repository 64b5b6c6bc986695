//! Finds the fields that a record lacks, and that its result depends on.

use std::cmp::Ordering;

use super::term::{Op, Term};
use super::value::Value;
use crate::model::Datum;

impl Term {
    /// Adds their slots. A branch that is not taken does not count.
    pub fn absent_fields(&self, slots: &[Option<Datum<'_>>], absent: &mut Vec<usize>) {
        match &self.op {
            Op::Field(field) if field.datum(slots).is_none() => absent.push(field.slot),
            Op::And | Op::Or => {
                let decisive = Some(matches!(self.op, Op::Or));
                let decides = |arg: &Self| {
                    let mut lacking = Vec::new();
                    arg.absent_fields(slots, &mut lacking);
                    let decides =
                        lacking.is_empty() && arg.evaluate(slots).is_ok_and(|value| value.truth() == decisive);
                    (!decides).then_some(lacking)
                };
                let undecided: Option<Vec<Vec<usize>>> = self.args.iter().map(decides).collect();
                absent.extend(undecided.into_iter().flatten().flatten());
            }
            Op::Coalesce => {
                for arg in &self.args {
                    arg.absent_fields(slots, absent);
                    if !matches!(arg.evaluate(slots), Ok(Value::Null)) {
                        break;
                    }
                }
            }
            Op::Case { has_operand } => self.absent_in_case(*has_operand, slots, absent),
            _ => self.args.iter().for_each(|arg| arg.absent_fields(slots, absent)),
        }
    }

    fn absent_in_case(&self, has_operand: bool, slots: &[Option<Datum<'_>>], absent: &mut Vec<usize>) {
        let (operand, mut branches) = self.args.split_at(usize::from(has_operand));
        operand.iter().for_each(|operand| operand.absent_fields(slots, absent));
        let Ok(operand) = operand.first().map_or(Ok(Value::Bool(true)), |operand| operand.evaluate(slots)) else {
            return;
        };
        while let [when, then, rest @ ..] = branches {
            when.absent_fields(slots, absent);
            if when.evaluate(slots).is_ok_and(|value| operand.compare(&value, &when.ty) == Some(Ordering::Equal)) {
                return then.absent_fields(slots, absent);
            }
            branches = rest;
        }
        branches.iter().for_each(|otherwise| otherwise.absent_fields(slots, absent));
    }
}

//! Drafts of numbers and their arithmetic.

use super::compiler::{Compiler, Use};
use super::draft::{Draft, Drafted, Kind};
use crate::expression::mistake::Place;
use crate::expression::runtime::{Decimal, Function, Op, Rounding, Value};
use crate::expression::syntax::{Arithmetic, Form, Node};
use crate::expression::types::{is_float, is_integer, is_number};
use crate::model::CqlType;

impl Compiler<'_> {
    pub(super) fn number_literal(digits: &str, place: Place) -> Drafted {
        Ok(match digits.parse::<i64>() {
            Ok(number) if i32::try_from(number).is_ok() => Draft::constant(Value::Int(number), CqlType::Int, place),
            Ok(number) => Draft::constant(Value::Int(number), CqlType::BigInt, place),
            Err(_) => {
                let number = Decimal::parse(digits).map_err(|reason| place.mistake(reason.with_values()))?;
                Draft::constant(Value::Decimal(number), CqlType::Decimal, place)
            }
        })
    }

    /// A minus sign or `abs`, whose result has the type of its argument.
    pub(super) fn sign(&mut self, function: Function, node: &Node) -> Drafted {
        let number = self.draft(&node.args[0])?;
        let number = self.number(number)?;
        let (ty, may_be_integer) = (number.ty.clone(), number.may_be_integer);
        Ok(Draft { ty, may_be_integer, ..Draft::open(Kind::Op(Op::Call(function)), vec![number], node.place) })
    }

    pub(super) fn arithmetic(&mut self, operator: Arithmetic, node: &Node) -> Drafted {
        let (left, right) = (&node.args[0], &node.args[1]);
        match (operator, &left.form, &right.form) {
            (Arithmetic::Add, _, Form::Interval(interval)) => self.add_interval(left, *interval),
            (Arithmetic::Add, Form::Interval(interval), _) => self.add_interval(right, *interval),
            (Arithmetic::Subtract, _, Form::Interval(interval)) => self.add_interval(left, interval.negated()),
            _ => {
                let args = self.drafts(&node.args)?;
                if args.iter().any(|arg| matches!(arg.ty, Some(CqlType::Date | CqlType::Timestamp))) {
                    return self.date_arithmetic(operator, args, node.place);
                }
                self.number_arithmetic(operator, args, node)
            }
        }
    }

    fn number_arithmetic(&self, operator: Arithmetic, mut args: Vec<Draft>, node: &Node) -> Drafted {
        // A literal in quotes, or NULL, takes the type of the other side.
        if args.iter().any(|arg| arg.is(is_number)) && args.iter().all(|arg| arg.ty.is_none() || arg.is(is_number)) {
            self.unify(&mut args, Use::Choice, node.place)?;
        }
        let mut args = args.into_iter().map(|arg| self.number(arg)).collect::<Result<Vec<_>, _>>()?;
        let ty = self.unify(&mut args, Use::Choice, node.place)?;
        if operator == Arithmetic::Remainder && ty.as_ref().is_some_and(is_float) {
            return node.place.refuse("a float has no exact remainder; write CAST(... AS decimal)");
        }
        let may_be_integer = ty == Some(CqlType::Decimal) && args.iter().all(Draft::counts_as_integer);
        let kind = if operator == Arithmetic::Divide && may_be_integer {
            let (dividend, divisor) = (&node.args[0], &node.args[1]);
            let divisor = if divisor.args.is_empty() { divisor.to_string() } else { format!("({divisor})") };
            Kind::UnclearDivision(format!(
                "write CAST({dividend} AS decimal) / {divisor} to keep the fraction, or div({dividend}, {divisor}) to \
                 drop it"
            ))
        } else {
            Kind::Op(Op::Call(Function::Arithmetic(operator)))
        };
        Ok(Draft { ty, may_be_integer, ..Draft::open(kind, args, node.place) })
    }

    pub(super) fn round(&mut self, rounding: Rounding, node: &Node) -> Drafted {
        let number = self.draft(&node.args[0])?;
        let number = self.number(number)?;
        let ty = if number.is(is_float) && node.args.len() == 1 { CqlType::Double } else { CqlType::Decimal };
        let mut args = vec![self.expect(number, &ty)?];
        if let Some(scale) = node.args.get(1) {
            args.push(self.typed(scale, &CqlType::Int)?);
        }
        Ok(Draft::call(Function::Round(rounding), args, ty, node.place))
    }

    /// Lets a column of numbers decide the unclear divisions whose results flow into it.
    pub(super) fn decide_divisions(&self, mut draft: Draft, column: &CqlType) -> Drafted {
        let is_arithmetic = match &draft.kind {
            Kind::Op(Op::Call(Function::Cast { may_lose, .. })) => !may_lose,
            Kind::Op(Op::Call(function)) => {
                matches!(function, Function::Arithmetic(_) | Function::Negate | Function::Abs | Function::Round(_))
            }
            kind => matches!(kind, Kind::UnclearDivision(_)),
        };
        // Once a fraction takes part, as in `round(a / 2)` or `a / 2 * 1.5`, an integer column tells nothing.
        if !is_number(column) || (is_integer(column) && !draft.may_be_integer) {
            return Ok(draft);
        }
        let flows: Vec<bool> = (0..draft.args.len()).map(|index| is_arithmetic || draft.passes_on(index)).collect();
        let divides_integers = matches!(draft.kind, Kind::UnclearDivision(_)) && is_integer(column);
        for (mut arg, flows) in std::mem::take(&mut draft.args).into_iter().zip(flows) {
            if flows {
                arg = self.decide_divisions(arg, column)?;
            }
            draft.args.push(if divides_integers { self.convert(arg, &CqlType::VarInt)? } else { arg });
        }
        if matches!(draft.kind, Kind::UnclearDivision(_)) {
            let function = if divides_integers { Function::Quotient } else { Function::Arithmetic(Arithmetic::Divide) };
            draft.kind = Kind::Op(Op::Call(function));
        }
        Ok(draft)
    }
}

//! A draft for each form of the syntax tree.

use super::compiler::{Compiler, Use, check_repeatable};
use super::draft::{Draft, Drafted, Kind, is_then};
use crate::expression::mistake::{Mistake, Place};
use crate::expression::runtime::{Function, Op, Pattern, Reading, Value};
use crate::expression::scope::FieldType;
use crate::expression::syntax::{Comparison, Form, Modifier, Node};
use crate::expression::types::{can_cast, is_float, is_integer, is_same, is_text};
use crate::model::value::has_parts;
use crate::model::{CqlType, CqlType::Boolean};

impl Compiler<'_> {
    pub(super) fn draft(&mut self, node: &Node) -> Drafted {
        let (args, place) = (&node.args[..], node.place);
        match &node.form {
            Form::Null => Ok(Draft::open(Kind::Op(Op::Constant(Value::Null)), Vec::new(), place)),
            Form::Bool(truth) => Ok(Draft::constant(Value::Bool(*truth), Boolean, place)),
            Form::Text(text) => Ok(Draft::open(Kind::Literal(text.clone()), Vec::new(), place)),
            Form::Number(digits) => Self::number_literal(digits, place),
            Form::Field(names) => self.field(node, names.join("."), |_| true),
            Form::Cast(ty, modifier) => self.cast(&args[0], ty, *modifier, place),
            Form::And => self.logic(Op::And, node),
            Form::Or => self.logic(Op::Or, node),
            Form::Not => self.logic(Op::Call(Function::Not), node),
            Form::Negate => self.sign(Function::Negate, node),
            Form::Arithmetic(operator) => self.arithmetic(*operator, node),
            Form::Concat => self.concat(node),
            Form::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)) => {
                self.comparison(Op::Compare(*comparison), Use::Equality, false, node)
            }
            Form::Compare(comparison) => self.comparison(Op::Compare(*comparison), Use::Order, false, node),
            Form::Distinct { negated } => self.comparison(Op::Distinct, Use::Equality, *negated, node),
            Form::In { negated } => self.comparison(Op::In, Use::Equality, *negated, node),
            Form::Between { negated } => self.comparison(Op::Between, Use::Order, *negated, node),
            Form::Is { value: None, negated } => self.is_null(node, *negated),
            Form::Is { value, negated } => self.logic(Op::Is(*value), node).map(|is| is.negated_if(*negated)),
            Form::Like { negated, ignores_case } => {
                self.like(node, *ignores_case).map(|like| like.negated_if(*negated))
            }
            Form::Case { has_operand } => self.case(node, *has_operand),
            Form::Call(name) => self.function(name, node),
            Form::Interval(_) => {
                place.refuse("an interval can only be added to a timestamp or a date, or taken from one")
            }
            Form::AtTimeZone => place.refuse(
                "AT TIME ZONE gives a time with no zone, so it must stand directly in a cast to date or time, in \
                 extract or in to_char; date_trunc takes a zone as its third argument",
            ),
        }
    }

    pub(super) fn drafts(&mut self, nodes: &[Node]) -> Result<Vec<Draft>, Mistake> {
        nodes.iter().map(|node| self.draft(node)).collect()
    }

    pub(super) fn typed(&mut self, node: &Node, ty: &CqlType) -> Drafted {
        let draft = self.draft(node)?;
        self.expect(draft, ty)
    }

    /// A field, which has its usual type if `keeps` holds for that.
    fn field(&self, node: &Node, path: String, keeps: impl Fn(&CqlType) -> bool) -> Drafted {
        let ty = match self.scope.type_of(&path).map_err(|message| node.place.mistake(message))? {
            FieldType::Open => None,
            FieldType::Usual(ty) => Some(ty).filter(keeps),
            FieldType::Fixed(ty) => Some(ty),
        };
        let kind = Kind::Field { path, name: node.to_string(), reading: Reading::Plain };
        Ok(Draft { ty, ..Draft::open(kind, Vec::new(), node.place) })
    }

    fn cast(&mut self, operand: &Node, ty: &CqlType, modifier: Option<Modifier>, place: Place) -> Drafted {
        // A usual type, with its column's settings, is kept where it reads the field as well as the cast's type would.
        let keeps = |usual: &CqlType| {
            usual == ty || (can_cast(usual, ty) && !is_text(usual) && !is_text(ty) && !is_float(usual))
        };
        let (mut draft, zone) = match &operand.form {
            Form::Field(names) => (self.field(operand, names.join("."), keeps)?, self.zone),
            _ if matches!(ty, CqlType::Date | CqlType::Time) => self.zoned(operand)?,
            _ => (self.draft(operand)?, self.zone),
        };
        let read_as = match (&draft.kind, ty) {
            (Kind::Literal(text), _) => check_repeatable(text, ty, draft.place).map(|()| &CqlType::Text)?,
            (_, CqlType::Date) => &CqlType::Timestamp,
            _ if is_integer(ty) => &CqlType::Decimal,
            _ => ty,
        };
        self.settle(&mut draft, read_as, None)?;
        if let (Kind::Field { reading, .. }, false) = (&mut draft.kind, operand.form == Form::AtTimeZone) {
            match (&draft.ty, ty) {
                (Some(CqlType::Timestamp), CqlType::Date) => *reading = Reading::ForDate,
                (Some(CqlType::Decimal), _) if is_integer(ty) => *reading = Reading::ForInteger,
                _ => {}
            }
        }
        if !draft.is(|from| can_cast(from, ty)) {
            return place.refuse(format!("{} cannot be cast to {ty}", draft.type_name()));
        }
        // The cast tells what kind of number this is, so the column has no say in a division inside it.
        draft.may_be_integer = false;
        if !draft.is(|from| is_same(from, ty)) {
            draft = Draft::call(Function::Cast { zone, may_lose: true }, vec![draft], ty.clone(), place);
        }
        Ok(match modifier {
            Some(modifier) => Draft::call(Function::Fit(modifier), vec![draft], ty.clone(), place),
            None => draft,
        })
    }

    fn logic(&mut self, op: Op, node: &Node) -> Drafted {
        let args = node.args.iter().map(|arg| self.typed(arg, &Boolean)).collect::<Result<_, _>>()?;
        Ok(Draft::new(op, args, Boolean, node.place))
    }

    fn comparison(&mut self, op: Op, usage: Use, negated: bool, node: &Node) -> Drafted {
        let mut args = self.drafts(&node.args)?;
        self.unify(&mut args, usage, node.place)?;
        Ok(Draft::new(op, args, Boolean, node.place).negated_if(negated))
    }

    fn is_null(&mut self, node: &Node, negated: bool) -> Drafted {
        self.provide_for(&node.args[0]);
        let mut operand = self.draft(&node.args[0])?;
        match &mut operand.kind {
            // It stays open, and in the end takes the type of another use of the field.
            Kind::Field { reading, .. } if operand.ty.is_none() => *reading = Reading::Presence,
            _ => self.settle(&mut operand, &CqlType::Text, None)?,
        }
        Ok(Draft::new(Op::Is(None), vec![operand], Boolean, node.place).negated_if(negated))
    }

    /// Notes that the expression has an answer for the lack of this field, if the node is one, perhaps in a cast.
    pub(super) fn provide_for(&mut self, node: &Node) {
        match &node.form {
            Form::Field(names) => self.optional.push(names.join(".")),
            Form::Cast(..) => self.provide_for(&node.args[0]),
            _ => {}
        }
    }

    fn concat(&mut self, node: &Node) -> Drafted {
        let mut args = Vec::new();
        for arg in self.drafts(&node.args)? {
            if arg.is(|ty| has_parts(ty) || *ty == CqlType::Blob) {
                return arg.place.refuse(format!("`||` joins text, and this is of type {}", arg.type_name()));
            }
            args.push(self.convert(arg, &CqlType::Text)?);
        }
        Ok(Draft::call(Function::Concat, args, CqlType::Text, node.place))
    }

    fn like(&mut self, node: &Node, ignores_case: bool) -> Drafted {
        let escape = match node.args.get(2) {
            None => Some('\\'),
            Some(Node { form: Form::Text(text), .. }) if text.chars().count() <= 1 => text.chars().next(),
            Some(other) => return other.place.refuse("ESCAPE takes one character in quotes, or '' for none"),
        };
        let mut args = vec![self.typed(&node.args[0], &CqlType::Text)?];
        let pattern = &node.args[1];
        let function = if let Form::Text(text) = &pattern.form {
            let compiled = Pattern::new(text, escape, ignores_case);
            Function::Matches(compiled.map_err(|reason| pattern.place.mistake(reason.with_values()))?)
        } else {
            args.push(self.typed(pattern, &CqlType::Text)?);
            Function::Like { escape, ignores_case }
        };
        Ok(Draft::call(function, args, Boolean, node.place))
    }

    fn case(&mut self, node: &Node, has_operand: bool) -> Drafted {
        let is_result = |index: usize| index + 1 == node.args.len() || is_then(index, has_operand);
        let (mut tests, mut results) = (Vec::new(), Vec::new());
        for (index, arg) in node.args.iter().enumerate() {
            if is_result(index) {
                results.push(self.draft(arg)?);
            } else {
                tests.push(if has_operand { self.draft(arg) } else { self.typed(arg, &Boolean) }?);
            }
        }
        self.unify(&mut tests, Use::Equality, node.place)?;
        let mut case = self.choice(Op::Case { has_operand }, results, node.place)?;
        let (mut tests, mut results) = (tests.into_iter(), std::mem::take(&mut case.args).into_iter());
        let in_order =
            (0..node.args.len()).filter_map(|index| if is_result(index) { results.next() } else { tests.next() });
        Ok(Draft { args: in_order.collect(), ..case })
    }

    /// An operation that gives one of `results`.
    pub(super) fn choice(&self, op: Op, mut results: Vec<Draft>, place: Place) -> Drafted {
        let ty = self.unify(&mut results, Use::Choice, place)?;
        let may_be_integer = ty == Some(CqlType::Decimal) && results.iter().all(Draft::counts_as_integer);
        Ok(Draft { ty, may_be_integer, ..Draft::open(Kind::Op(op), results, place) })
    }
}

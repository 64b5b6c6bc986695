//! The canonical form of an expression. Contracts store it, so what is printed here must never change.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::names::{CLOCK_WORDS, RESERVED};
use super::tree::{Arithmetic, Comparison, Form, Modifier, Node};
use crate::model::CqlType;

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        let operand = |index: usize| Operand(&self.args[index]);
        let mut between =
            |operator: &str| write!(f, "{}", self.args.iter().map(Operand).format(&format!(" {operator} ")));
        match &self.form {
            Form::And => between("AND"),
            Form::Or => between("OR"),
            Form::Concat => between("||"),
            Form::AtTimeZone => between("AT TIME ZONE"),
            Form::Arithmetic(operator) => between(arithmetic(*operator)),
            Form::Compare(operator) => between(comparison(*operator)),
            Form::Distinct { negated } => between(&format!("IS {}DISTINCT FROM", not(negated))),
            Form::Null => f.write_str("NULL"),
            Form::Bool(value) => f.write_str(truth(Some(*value))),
            Form::Number(digits) => f.write_str(digits),
            Form::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Form::Interval(interval) => write!(f, "INTERVAL '{interval}'"),
            Form::Field(names) => f.write_str(&names.iter().map(|part| name(part)).join(".")),
            Form::Cast(ty, modifier) => write!(f, "CAST({} AS {})", self.args[0], type_name(ty, *modifier)),
            Form::Not => write!(f, "NOT {}", operand(0)),
            Form::Negate => write!(f, "-{}", operand(0)),
            Form::Is { value, negated } => write!(f, "{} IS {}{}", operand(0), not(negated), truth(*value)),
            Form::In { negated } => {
                write!(f, "{} {}IN ({})", operand(0), not(negated), self.args[1..].iter().format(", "))
            }
            Form::Between { negated } => {
                write!(f, "{} {}BETWEEN {} AND {}", operand(0), not(negated), operand(1), operand(2))
            }
            Form::Like { negated, ignores_case } => {
                let like = if *ignores_case { "ILIKE" } else { "LIKE" };
                write!(f, "{} {}{like} {}", operand(0), not(negated), operand(1))?;
                if self.args.len() > 2 { write!(f, " ESCAPE {}", operand(2)) } else { Ok(()) }
            }
            Form::Case { has_operand } => case(&self.args, *has_operand, f),
            Form::Call(function) => write!(f, "{function}({})", self.args.iter().format(", ")),
        }
    }
}

/// The operand of an operator, which is in parentheses if it has an operator of its own.
struct Operand<'a>(&'a Node);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_closed =
            self.0.args.is_empty() || matches!(self.0.form, Form::Cast(..) | Form::Case { .. } | Form::Call(_));
        if is_closed { self.0.fmt(f) } else { write!(f, "({})", self.0) }
    }
}

fn case(args: &[Node], has_operand: bool, f: &mut Formatter<'_>) -> fmt::Result {
    f.write_str("CASE")?;
    if has_operand {
        write!(f, " {}", args[0])?;
    }
    for branch in args[usize::from(has_operand)..].chunks(2) {
        match branch {
            [when, then] => write!(f, " WHEN {when} THEN {then}")?,
            [otherwise] if otherwise.form != Form::Null => write!(f, " ELSE {otherwise}")?,
            _ => {}
        }
    }
    f.write_str(" END")
}

fn name(name: &str) -> String {
    let lower = name.to_ascii_lowercase();
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '$')
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && !RESERVED.contains(&lower.as_str())
        && !CLOCK_WORDS.contains(&lower.as_str());
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

fn type_name(ty: &CqlType, modifier: Option<Modifier>) -> String {
    match modifier {
        Some(Modifier::Digits { precision, scale }) => format!("decimal({precision}, {scale})"),
        Some(Modifier::Length(length)) => format!("varchar({length})"),
        None if *ty == CqlType::Float => "real".into(),
        None => ty.to_string(),
    }
}

fn truth(value: Option<bool>) -> &'static str {
    match value {
        Some(true) => "TRUE",
        Some(false) => "FALSE",
        None => "NULL",
    }
}

fn arithmetic(operator: Arithmetic) -> &'static str {
    match operator {
        Arithmetic::Add => "+",
        Arithmetic::Subtract => "-",
        Arithmetic::Multiply => "*",
        Arithmetic::Divide => "/",
        Arithmetic::Remainder => "%",
    }
}

fn comparison(operator: Comparison) -> &'static str {
    match operator {
        Comparison::Equal => "=",
        Comparison::NotEqual => "<>",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
    }
}

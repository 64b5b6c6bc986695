//! Drafts of operations on dates and timestamps.

use chrono_tz::{TZ_VARIANTS, Tz};
use itertools::Itertools;

use super::compiler::Compiler;
use super::draft::{Draft, Drafted};
use crate::error::suggest;
use crate::expression::mistake::{Mistake, Place};
use crate::expression::runtime::{DateFormat, DatePart, Function, Period};
use crate::expression::syntax::{Arithmetic, Form, Interval, Node};
use crate::expression::types::is_number;
use crate::model::CqlType::{self, Date, Int, Time, Timestamp};
use crate::model::value::excerpt;

impl Compiler<'_> {
    /// An argument that may end with `AT TIME ZONE`, and the zone in which it is to be seen.
    pub(super) fn zoned(&mut self, node: &Node) -> Result<(Draft, Tz), Mistake> {
        if node.form != Form::AtTimeZone {
            return Ok((self.draft(node)?, self.zone));
        }
        let instant = self.draft(&node.args[0])?;
        Ok((self.expect(instant, &Timestamp)?, zone(&node.args[1])?))
    }

    pub(super) fn add_interval(&mut self, start: &Node, interval: Interval) -> Drafted {
        let start = self.draft(start)?;
        let start = if start.ty == Some(Date) { start } else { self.expect(start, &Timestamp)? };
        Ok(start.inside(Function::AddInterval(interval, self.zone), Timestamp))
    }

    /// A date plus or minus days, or the days between two dates.
    pub(super) fn date_arithmetic(&self, operator: Arithmetic, mut args: Vec<Draft>, place: Place) -> Drafted {
        if operator == Arithmetic::Add && args[1].ty == Some(Date) {
            args.swap(0, 1);
        }
        let right = args.remove(1);
        let (right_type, ty) = match (&args[0].ty, operator) {
            (Some(Date), Arithmetic::Subtract) if right.ty == Some(Date) => (Date, Int),
            (Some(Date), Arithmetic::Add | Arithmetic::Subtract) if right.is(is_number) => (Int, Date),
            (Some(Date), Arithmetic::Add) if right.ty.is_none() => (Int, Date),
            _ => {
                return place.refuse(
                    "write a date plus or minus an int, a date minus a date, or a timestamp plus or minus an INTERVAL, \
                     with a cast where a field's type is not known; extract(epoch FROM ...) gives a timestamp's seconds",
                );
            }
        };
        args.push(self.expect(right, &right_type)?);
        Ok(Draft::call(Function::Arithmetic(operator), args, ty, place))
    }

    pub(super) fn date_trunc(&mut self, node: &Node) -> Drafted {
        let period = named(&node.args[0], &Period::NAMES)?;
        let zone = node.args.get(2).map_or(Ok(self.zone), zone)?;
        Ok(self.typed(&node.args[1], &Timestamp)?.inside(Function::Truncate(period, zone), Timestamp))
    }

    pub(super) fn date_part(&mut self, node: &Node) -> Drafted {
        let part = named(&node.args[0], &DatePart::NAMES)?;
        let (value, zone) = self.zoned(&node.args[1])?;
        let value = match value.ty {
            _ if part == DatePart::Epoch && node.args[1].form == Form::AtTimeZone => {
                return node.args[1].place.refuse("the epoch is the same in every zone; leave out AT TIME ZONE");
            }
            Some(Date) if part.is_on_the_clock() => return node.args[0].place.refuse("a date has no time of day"),
            Some(Time) if !part.is_on_the_clock() && part != DatePart::Epoch => {
                return node.args[0].place.refuse("a time of day has no date");
            }
            Some(Date | Time) => value,
            _ => self.expect(value, &Timestamp)?,
        };
        Ok(value.inside(Function::Extract(part, zone), CqlType::Decimal))
    }

    pub(super) fn format_date(&mut self, node: &Node) -> Drafted {
        let (value, zone) = self.zoned(&node.args[0])?;
        let value = self.expect(value, &Timestamp)?;
        let format = DateFormat::parse(quoted(&node.args[1], "a format")?);
        let format = format.map_err(|message| node.args[1].place.mistake(message))?;
        Ok(value.inside(Function::Format(format, zone), CqlType::Text))
    }
}

fn quoted<'a>(node: &'a Node, what: &str) -> Result<&'a str, Mistake> {
    match &node.form {
        Form::Text(text) => Ok(text),
        _ => node.place.refuse(format!("expected {what} in single quotes")),
    }
}

/// The part of a date that a literal names, in the singular or the plural.
fn named<T: Copy>(node: &Node, parts: &[(&str, T)]) -> Result<T, Mistake> {
    let name = quoted(node, "a part of a date")?.to_ascii_lowercase();
    let part = parts.iter().find(|(known, _)| *known == name.strip_suffix('s').unwrap_or(&name));
    part.map(|(_, part)| *part).ok_or_else(|| {
        let names = || parts.iter().map(|(name, _)| *name);
        node.place.mistake(format!(
            "{} is not one of {}{}",
            excerpt(&name),
            names().join(", "),
            suggest(&name, names())
        ))
    })
}

fn zone(node: &Node) -> Result<Tz, Mistake> {
    let name = quoted(node, "a time zone")?;
    TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
        let nearest = suggest(name, TZ_VARIANTS.iter().map(|zone| zone.name()));
        node.place.mistake(format!("{} is not the name of a time zone, such as 'Europe/Paris'{nearest}", excerpt(name)))
    })
}

//! The rules by which drafts get their types.

use chrono_tz::Tz;

use super::draft::{Draft, Drafted, Kind};
use crate::expression::mistake::{Mistake, Place, not_repeatable};
use crate::expression::runtime::{Function, Op, Reading, Value, read_text};
use crate::expression::scope::Scope;
use crate::expression::types::{common, integer_bytes, is_float, is_number, is_same, is_text};
use crate::model::value::excerpt;
use crate::model::{CqlType, OnInvalid, ValueOptions};

pub struct Compiler<'a> {
    pub(super) scope: &'a mut dyn Scope,
    pub(super) zone: Tz,
    /// The paths of the fields whose lack the expression provides for.
    pub(super) optional: Vec<String>,
}

/// How values that must have one type are used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Equality,
    Order,
    /// One of them is the result.
    Choice,
}

impl<'a> Compiler<'a> {
    pub fn new(scope: &'a mut dyn Scope) -> Self {
        Self { zone: scope.timezone().unwrap_or(Tz::UTC), scope, optional: Vec::new() }
    }

    /// Gives an open draft its type. `column` has the options of the column, if the draft is its value.
    pub(super) fn settle(&self, draft: &mut Draft, ty: &CqlType, column: Option<&ValueOptions>) -> Result<(), Mistake> {
        if draft.ty.is_some() {
            return Ok(());
        }
        match &mut draft.kind {
            Kind::Literal(text) => draft.kind = Kind::Op(Op::Constant(self.literal(text, ty, column, draft.place)?)),
            Kind::Field { reading, .. } if column.is_some() => *reading = Reading::ForColumn,
            _ => draft.args.iter_mut().try_for_each(|arg| self.settle(arg, ty, column))?,
        }
        draft.ty = Some(ty.clone());
        Ok(())
    }

    fn literal(
        &self,
        text: &str,
        ty: &CqlType,
        column: Option<&ValueOptions>,
        place: Place,
    ) -> Result<Value<'static>, Mistake> {
        check_repeatable(text, ty, place)?;
        let mut options = ValueOptions { on_invalid: OnInvalid::Reject, ..column.cloned().unwrap_or_default() };
        options.time.timezone.get_or_insert(self.zone);
        match read_text(text, ty, &options) {
            Ok(Value::Null) if column.is_none() => {
                place.refuse(format!("{} is not a value of type {ty}", excerpt(text)))
            }
            Ok(value) => Ok(value),
            Err(reason) => place.refuse(format!("this must be of type {ty}, but {}", reason.with_values())),
        }
    }

    /// Makes a draft one of this type, to which its own must convert. A value that would lose something is rejected.
    pub(super) fn convert(&self, mut draft: Draft, ty: &CqlType) -> Drafted {
        self.settle(&mut draft, ty, None)?;
        let is_widened = |from: &CqlType| integer_bytes(from).is_some_and(|bytes| Some(bytes) <= integer_bytes(ty));
        if draft.is(|from| is_same(from, ty)) {
            return Ok(draft);
        }
        // Integers of all widths are alike during evaluation, but a field must still be read as its own type.
        if draft.is(is_widened) && matches!(draft.kind, Kind::Op(Op::Constant(_))) {
            return Ok(Draft { ty: Some(ty.clone()), ..draft });
        }
        let may_be_integer = *ty == CqlType::Decimal && draft.counts_as_integer();
        Ok(Draft { may_be_integer, ..draft.inside(Function::Cast { zone: self.zone, may_lose: false }, ty.clone()) })
    }

    /// An argument that must be of this type, or of its family.
    pub(super) fn expect(&self, draft: Draft, ty: &CqlType) -> Drafted {
        if draft.is(|from| common(from, ty).is_none() || (is_float(from) && !is_float(ty))) {
            let found = draft.type_name();
            return draft
                .place
                .refuse(format!("this is of type {found}, where {ty} is needed; write CAST(... AS {ty})"));
        }
        self.convert(draft, ty)
    }

    /// An argument that must be a number. An open field is an exact decimal.
    pub(super) fn number(&self, mut draft: Draft) -> Drafted {
        draft.may_be_integer |= draft.ty.is_none();
        self.settle(&mut draft, &CqlType::Decimal, None)?;
        if !draft.is(is_number) {
            let found = draft.type_name();
            return draft
                .place
                .refuse(format!("this is of type {found}, where a number is needed; write CAST(... AS decimal)"));
        }
        Ok(draft)
    }

    /// Gives values one type, and answers with it. Only for a choice among open values is there none yet.
    pub(super) fn unify(&self, drafts: &mut Vec<Draft>, usage: Use, place: Place) -> Result<Option<CqlType>, Mistake> {
        let mut known: Option<CqlType> = None;
        for ty in drafts.iter().filter_map(|draft| draft.ty.as_ref()) {
            let so_far = known.as_ref().unwrap_or(ty);
            known = Some(common(so_far, ty).ok_or_else(|| {
                let verb = if usage == Use::Choice { "mixed" } else { "compared" };
                place.mistake(format!("{so_far} and {ty} cannot be {verb}; cast the one to the type of the other"))
            })?);
        }
        let has_open_field = drafts.iter().any(|draft| draft.open_field().is_some());
        let ty = match known {
            None if usage == Use::Choice => return Ok(None),
            None => check_comparable_as_text(drafts, usage, place).map(|()| CqlType::Text)?,
            Some(CqlType::Duration) if usage == Use::Order => return place.refuse("durations have no order"),
            Some(ty) if has_open_field => beside(ty, usage),
            Some(ty) => ty,
        };
        for mut draft in std::mem::take(drafts) {
            draft.may_be_integer |= ty == CqlType::Decimal && draft.open_field().is_some();
            drafts.push(self.convert(draft, &ty)?);
        }
        Ok(Some(ty))
    }
}

/// The type of an open field beside a value of type `ty`: one that holds whatever could be meant.
fn beside(ty: CqlType, usage: Use) -> CqlType {
    match ty {
        CqlType::Date if usage != Use::Choice => CqlType::Timestamp,
        CqlType::TimeUuid if usage == Use::Equality => CqlType::Uuid,
        _ if is_text(&ty) => CqlType::Text,
        _ if is_float(&ty) => CqlType::Double,
        _ if is_number(&ty) => CqlType::Decimal,
        _ => ty,
    }
}

/// Open values are compared as text, unless there is reason to think that the user means another type.
pub fn check_comparable_as_text(drafts: &[Draft], usage: Use, place: Place) -> Result<(), Mistake> {
    let Some(field) = drafts.iter().find_map(Draft::open_field) else { return Ok(()) };
    let literals: Vec<&str> = (drafts.iter().flat_map(Draft::open_leaves))
        .filter_map(|leaf| if let Kind::Literal(text) = leaf { Some(text.as_str()) } else { None })
        .collect();
    let is_a = |ty: &CqlType| {
        literals.iter().any(|text| read_text(text, ty, &ValueOptions::default()).is_ok_and(|value| !value.is_null()))
    };
    let likely = [CqlType::Decimal, CqlType::Timestamp, CqlType::Time].into_iter().find(is_a);
    match likely.filter(|_| usage == Use::Order) {
        Some(ty) => place.refuse(format!(
            "nothing tells whether `{field}` is to be ordered as a {ty} or as text; write CAST({field} AS {ty}) or \
             CAST({field} AS text)"
        )),
        None if drafts.iter().filter(|draft| draft.open_field().is_some()).count() > 1 => place.refuse(format!(
            "nothing tells the type in which these fields are compared; write CAST({field} AS text), \
             CAST({field} AS decimal), CAST({field} AS timestamp) or another cast"
        )),
        None => Ok(()),
    }
}

/// Refuses the words that PostgreSQL reads from the clock.
pub fn check_repeatable(text: &str, ty: &CqlType, place: Place) -> Result<(), Mistake> {
    let is_clock_word = |word: &str| ["now", "today", "tomorrow", "yesterday"].contains(&&*word.to_ascii_lowercase());
    if matches!(ty, CqlType::Timestamp | CqlType::Date | CqlType::Time) && text.split_whitespace().any(is_clock_word) {
        return place.refuse(not_repeatable(&excerpt(text)));
    }
    Ok(())
}

//! A whole expression, as a condition or as the value of a column.

use super::compiler::Compiler;
use crate::expression::mistake::Mistake;
use crate::expression::runtime::{Op, Output, Term};
use crate::expression::scope::Input;
use crate::expression::syntax::Node;
use crate::expression::types::{common, is_number, is_same, is_text};
use crate::model::value::has_parts;
use crate::model::{CqlType, OnInvalid, ValueOptions};

impl Compiler<'_> {
    pub fn condition(mut self, tree: &Node) -> Result<(Term, Vec<Input>), Mistake> {
        let draft = self.draft(tree)?;
        if draft.is(|ty| *ty != CqlType::Boolean) {
            let found = draft.type_name();
            return tree.place.refuse(format!("a condition must be true or false, and this is of type {found}"));
        }
        let draft = self.convert(draft, &CqlType::Boolean)?;
        self.finish(draft, &ValueOptions::default())
    }

    pub fn type_of(mut self, tree: &Node) -> Result<Option<CqlType>, Mistake> {
        Ok(self.draft(tree)?.ty)
    }

    pub fn column(
        mut self,
        tree: &Node,
        ty: &CqlType,
        options: &ValueOptions,
    ) -> Result<(Term, Output, Vec<Input>), Mistake> {
        let mut draft = self.draft(tree)?;
        if options.scale.is_some() && draft.is(is_number) {
            return tree
                .place
                .refuse("`scale` does not apply to a number that is computed; divide it in the expression");
        }
        self.settle(&mut draft, ty, Some(options))?;
        let draft = self.decide_divisions(draft, ty)?;
        let from = draft.ty.as_ref().unwrap_or(ty);
        let is_count = is_number(from)
            && options.time.unit.is_some()
            && matches!(ty, CqlType::Timestamp | CqlType::Date | CqlType::Time);
        let (given, output) =
            if is_same(from, ty) || *ty == CqlType::Text || (common(from, ty).is_some() && !is_text(ty)) {
                (ty, Output::Typed)
            } else if is_text(from) || is_text(ty) || is_count || (has_parts(from) && has_parts(ty)) {
                // The expression as a whole makes a null of a failure, so that one of a constant can be reported.
                let on_invalid =
                    if options.on_invalid == OnInvalid::Null { OnInvalid::Reject } else { options.on_invalid };
                (&CqlType::Text, Output::Read(ty.clone(), ValueOptions { on_invalid, ..options.clone() }))
            } else {
                return tree.place.refuse(format!(
                    "the expression is of type {from}, which a column of type {ty} does not take; write a cast, or set \
                 `unit` if it is a count of time"
                ));
            };
        let draft = self.convert(draft, given)?;
        let (term, inputs) = self.finish(draft, options)?;
        if !matches!(term.op, Op::Constant(_)) {
            return Ok((term, output, inputs));
        }
        let mut bytes = Vec::new();
        let has_value = output.write(&term, &[], &mut bytes);
        let has_value = has_value.map_err(|reject| tree.place.mistake(reject.message.with_values()))?;
        Ok((term, Output::Constant(has_value.then_some(bytes)), inputs))
    }
}

//! The last step: fields get their slots, and what is the same for every record is worked out now.

use super::compiler::Compiler;
use super::draft::{Draft, Kind};
use crate::expression::mistake::Mistake;
use crate::expression::runtime::{Field, Op, Reading, Term, Value};
use crate::expression::scope::Input;
use crate::model::{CqlType, NullElements, OnInvalid, ValueOptions};

/// A longer text is built for each record, so that a short expression cannot hold on to much memory.
const MAX_CONSTANT_BYTES: usize = 4096;

/// A field as one type.
struct Binding {
    path: String,
    ty: CqlType,
    slot: usize,
    options: ValueOptions,
}

impl Compiler<'_> {
    /// `column` has the options of the column that the draft fills, or the defaults.
    pub(super) fn finish(&mut self, draft: Draft, column: &ValueOptions) -> Result<(Term, Vec<Input>), Mistake> {
        let mut bindings = Vec::new();
        self.bind(&draft, false, &mut bindings);
        self.bind(&draft, true, &mut bindings);
        let mut inputs: Vec<Input> = Vec::new();
        for Binding { path, slot, .. } in &bindings {
            if inputs.iter().all(|input| input.slot != *slot) {
                inputs.push(Input { slot: *slot, is_optional: self.optional.contains(path) });
            }
        }
        Ok((term(draft, &bindings, column)?, inputs))
    }

    /// Binds the fields that have a type, or else those that are still open, which only `IS NULL` reads.
    fn bind(&mut self, draft: &Draft, open: bool, bindings: &mut Vec<Binding>) {
        if let Kind::Field { path, .. } = &draft.kind
            && draft.ty.is_none() == open
            && find(bindings, path, draft.ty.as_ref()).is_none()
        {
            let ty = draft.ty.clone().unwrap_or(CqlType::Text);
            let (slot, options) = self.scope.bind(path, &ty);
            bindings.push(Binding { path: path.clone(), ty, slot, options });
        }
        for arg in &draft.args {
            self.bind(arg, open, bindings);
        }
    }
}

fn find<'a>(bindings: &'a [Binding], path: &str, ty: Option<&CqlType>) -> Option<&'a Binding> {
    bindings.iter().find(|binding| binding.path == path && ty.is_none_or(|ty| *ty == binding.ty))
}

fn term(draft: Draft, bindings: &[Binding], column: &ValueOptions) -> Result<Term, Mistake> {
    let Draft { kind, args, ty, place, .. } = draft;
    let untyped = || place.mistake("nothing tells the type of this value; write a cast");
    let op = match kind {
        Kind::Op(op) => op,
        Kind::Literal(_) => return Err(untyped()),
        Kind::UnclearDivision(advice) => {
            return place.refuse(format!("nothing tells whether this divides integers or decimals; {advice}"));
        }
        Kind::Field { path, reading, .. } => {
            let Binding { ty, slot, options, .. } = find(bindings, &path, ty.as_ref()).ok_or_else(untyped)?;
            let options = if reading == Reading::ForColumn { with_settings(options, column) } else { options.clone() };
            let field = Field { path, slot: *slot, options, reading };
            return Ok(Term { op: Op::Field(field.into()), args: Vec::new(), ty: ty.clone() });
        }
    };
    let args = args.into_iter().map(|arg| term(arg, bindings, column)).collect::<Result<Vec<_>, _>>()?;
    let term = Term { op, args, ty: ty.ok_or_else(untyped)? };
    if !term.args.iter().all(|arg| matches!(arg.op, Op::Constant(_))) {
        return Ok(term);
    }
    match term.evaluate(&[]).map_err(|reject| place.mistake(reject.message.with_values()))?.into_owned() {
        Value::Text(text) if text.len() > MAX_CONSTANT_BYTES => Ok(term),
        value => Ok(Term { op: Op::Constant(value), args: Vec::new(), ty: term.ty }),
    }
}

/// A field's options, with those that the user has set for the column in their place.
fn with_settings(field: &ValueOptions, column: &ValueOptions) -> ValueOptions {
    let has_time_settings = column.time.unit.is_some() || column.time.format.is_some();
    let mut time = if has_time_settings { column.time.clone() } else { field.time.clone() };
    time.timezone = column.time.timezone.or(field.time.timezone);
    ValueOptions {
        time,
        scale: column.scale.or(field.scale),
        encoding: column.encoding.or(field.encoding),
        on_invalid: if column.on_invalid == OnInvalid::Nearest { column.on_invalid } else { field.on_invalid },
        null_elements: if column.null_elements == NullElements::Drop {
            NullElements::Drop
        } else {
            field.null_elements
        },
        fixed_length: column.fixed_length || field.fixed_length,
        is_key: column.is_key,
        as_json: column.as_json,
    }
}

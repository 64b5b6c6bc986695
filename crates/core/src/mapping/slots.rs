//! Gives a slot to each field that a mapping reads, and compiles its expressions.

use super::computed::{Computed, ExpressionField};
use super::projection::Wanted;
use crate::config::{ChannelSettings, FieldName, FieldSetting, ValueSource, fold};
use crate::error::{Code, Error, Result};
use crate::expression::{Expression, FieldType, Scope, Sql};
use crate::model::{Column, CqlType, Layout, ValueOptions};

/// Where a column's values come from.
#[derive(Debug)]
pub struct Source {
    pub value: Value,
    /// A record that lacks the field leaves the cell alone, whatever `absent` and the strategy say.
    pub optional: bool,
}

#[derive(Debug)]
pub enum Value {
    Field { slot: usize, options: ValueOptions },
    Computed(Box<Computed>),
}

impl Source {
    /// The slots that the value depends on. A constant has none.
    pub fn slots(&self) -> Vec<usize> {
        match &self.value {
            Value::Field { slot, .. } => vec![*slot],
            Value::Computed(computed) => computed.slots().collect(),
        }
    }
}

/// One way in which a slot is read.
#[derive(Debug)]
pub struct Reading {
    pub slot: usize,
    pub cql_type: CqlType,
    pub options: ValueOptions,
}

/// The slots of a mapping that is being built.
pub struct SlotPlan<'a> {
    settings: &'a ChannelSettings,
    layout: &'a Layout,
    pub wanted: Vec<Wanted>,
    pub readings: Vec<Reading>,
    pub expression_fields: Vec<ExpressionField>,
}

impl<'a> SlotPlan<'a> {
    pub fn new(settings: &'a ChannelSettings, layout: &'a Layout) -> Self {
        Self { settings, layout, wanted: Vec::new(), readings: Vec::new(), expression_fields: Vec::new() }
    }

    /// The slot of a field that dates a record, or says something else about it as a whole.
    pub fn of_record(&mut self, name: &FieldName) -> usize {
        self.shared_slot(Wanted { name: name.clone(), for_column: false })
    }

    fn shared_slot(&mut self, want: Wanted) -> usize {
        let is_an_expression_slot = |slot: usize| self.expression_fields.iter().any(|field| field.slot == slot);
        let known = (0..self.wanted.len()).find(|slot| self.wanted[*slot] == want && !is_an_expression_slot(*slot));
        known.unwrap_or_else(|| self.new_slot(want))
    }

    fn new_slot(&mut self, want: Wanted) -> usize {
        self.wanted.push(want);
        self.wanted.len() - 1
    }

    /// `None` if the column is set to false.
    pub fn of_column(&mut self, column: &Column) -> Result<Option<Source>> {
        let Some((source, mut options)) = self.settings.source_of(&column.name) else { return Ok(None) };
        options.is_key = column.is_key();
        let value = match source {
            ValueSource::Field(name) => {
                let slot = self.shared_slot(Wanted { name, for_column: true });
                self.readings.push(Reading { slot, cql_type: column.cql_type.clone(), options: options.clone() });
                Value::Field { slot, options }
            }
            ValueSource::Computed(sql) => {
                let own = self.settings.columns[&column.name].field_setting();
                let compile = |scope: &mut dyn Scope| Expression::value(sql, &column.cql_type, &options, scope);
                Value::Computed(self.compile(format!("columns.{}", column.name), own, compile)?.into())
            }
        };
        Ok(Some(Source { value, optional: false }))
    }

    pub fn of_condition(&mut self, setting: &str, sql: &Sql) -> Result<Computed> {
        self.compile(setting.to_owned(), None, |scope| Expression::condition(sql, scope))
    }

    fn compile(
        &mut self,
        setting: String,
        own: Option<&FieldSetting>,
        compile: impl FnOnce(&mut dyn Scope) -> Result<Expression, String>,
    ) -> Result<Computed> {
        let first = self.expression_fields.len();
        let compiled = compile(&mut FieldScope { plan: self, setting: &setting, own, first });
        let expression = compiled.map_err(|mistake| Error::new(Code::Config, format!("`{setting}`: {mistake}")))?;
        for field in &mut self.expression_fields[first..] {
            field.is_optional = expression.inputs().iter().any(|input| input.slot == field.slot && input.is_optional);
        }
        Ok(Computed { setting, expression })
    }

    /// The column that a field fills as it is, with the field's names and how it is written.
    fn column_filled_by(&self, path: &str) -> Option<(&'a Column, FieldName, ValueOptions)> {
        let statics = self.layout.statics.iter().flat_map(|statics| statics.data());
        self.layout.columns.iter().chain(statics).find_map(|column| {
            let (field, options) = self.settings.field_of(&column.name)?;
            field.all().iter().any(|name| fold(name) == fold(path)).then_some((column, field, options))
        })
    }
}

/// The fields of a record, as one expression sees them.
struct FieldScope<'p, 'a> {
    plan: &'p mut SlotPlan<'a>,
    setting: &'p str,
    /// The settings beside the expression, if it is a column's.
    own: Option<&'p FieldSetting>,
    /// Where its fields begin among those of all expressions.
    first: usize,
}

impl Scope for FieldScope<'_, '_> {
    fn timezone(&self) -> Option<chrono_tz::Tz> {
        self.own.and_then(|own| own.timezone).or(self.plan.settings.calendar)
    }

    fn type_of(&self, path: &str) -> Result<FieldType, String> {
        let is_a_time = |name: &String| fold(name) == fold(path);
        Ok(match self.plan.column_filled_by(path) {
            Some((column, ..)) => FieldType::Usual(column.cql_type.clone()),
            None if path == "$timestamp" => FieldType::Usual(CqlType::Timestamp),
            None if self.plan.settings.time_fields.iter().any(|time| time.field.all().iter().any(is_a_time)) => {
                FieldType::Usual(CqlType::Timestamp)
            }
            None => FieldType::Open,
        })
    }

    fn bind(&mut self, path: &str, cql_type: &CqlType) -> (usize, ValueOptions) {
        let plan = &mut *self.plan;
        // A field that also fills a column has that column's aliases, and is written in the same way.
        let (name, mut options) = match plan.column_filled_by(path) {
            Some((_, name, options)) => (name, options),
            None => {
                let is_named = |name: &&FieldName| name.all().iter().any(|name| fold(name) == fold(path));
                let name = plan.settings.time_fields.iter().map(|time| &time.field).find(is_named).cloned();
                let options = plan.settings.options(path, self.own.unwrap_or(&FieldSetting::default()));
                (name.unwrap_or_else(|| path.into()), options)
            }
        };
        if let Some(own) = self.own.filter(|own| own.unit.is_some() || own.format.is_some()) {
            options.time = own.options(plan.settings.timezone).time;
        }
        let is_same = |reading: &&Reading| {
            plan.expression_fields[self.first..].iter().any(|field| field.slot == reading.slot)
                && (&plan.wanted[reading.slot].name, &reading.cql_type) == (&name, cql_type)
        };
        if let Some(known) = plan.readings.iter().find(is_same) {
            return (known.slot, options);
        }
        let slot = plan.new_slot(Wanted { name, for_column: false });
        plan.readings.push(Reading { slot, cql_type: cql_type.clone(), options: options.clone() });
        plan.expression_fields.push(ExpressionField::new(slot, self.setting));
        (slot, options)
    }
}

//! The tables of a statement that sqlparser has parsed.

use std::collections::HashSet;
use std::ops::ControlFlow;

use itertools::{Itertools, chain};
use sqlparser::ast::{
    AssignmentTarget, Delete, Expr, FromTable, Ident, ObjectName, Query, Select, Statement, TableFactor, TableObject,
    TableWithJoins, Update, UpdateTableFromKind, Visit, Visitor,
};
use sqlparser::tokenizer::Location;

use super::Dialect;
use super::statement::{Effect, Findings};
use super::tokens::Name;

const NEXT: ControlFlow<()> = ControlFlow::Continue(());

static NO_TABLES: UpdateTableFromKind = UpdateTableFromKind::AfterSet(Vec::new());

struct Walker<'a> {
    dialect: Dialect,
    found: &'a mut Findings,
    withs: Vec<With>,
    /// Of each open `SELECT`, the names that its tables have been given so far.
    aliases: Vec<HashSet<String>>,
    /// The names that are settled, so that they do not count as reads.
    targets: HashSet<Location>,
}

/// The common table expressions of a query. One is no table after its own end, or with `RECURSIVE` anywhere.
struct With {
    visible: HashSet<String>,
    /// Last first, each with its query.
    pending: Vec<(String, *const Query)>,
}

pub fn walk(statement: &Statement, dialect: Dialect, found: &mut Findings) {
    let (withs, aliases, targets) = Default::default();
    let _ = statement.visit(&mut Walker { dialect, found, withs, aliases, targets });
}

fn fold(ident: &Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_lowercase() }
}

fn joined<'a>(parts: impl Iterator<Item = &'a Ident> + Clone) -> Name {
    let at = parts.clone().next().map_or(Location::empty(), |first| first.span.start);
    Name { text: parts.map(fold).join("."), at }
}

fn name_of(name: &ObjectName) -> Name {
    joined(name.0.iter().filter_map(|part| part.as_ident()))
}

/// A table of a `FROM`, and what the rest of the statement calls it.
fn table(factor: &TableFactor) -> Option<(Name, String)> {
    let TableFactor::Table { name, alias, args: None, .. } = factor else { return None };
    let called = alias.as_ref().map(|alias| &alias.name).or_else(|| name.0.last()?.as_ident())?;
    Some((name_of(name), called.value.to_lowercase()))
}

fn tables(list: &[TableWithJoins]) -> Vec<(Name, String)> {
    let factors = list.iter().flat_map(|item| chain!([&item.relation], item.joins.iter().map(|join| &join.relation)));
    factors.filter_map(table).collect()
}

impl Walker<'_> {
    fn write(&mut self, name: Name) {
        self.targets.insert(name.at);
        self.found.add(Effect::Write, name);
    }

    /// Writes the table that MySQL's `target` stands for.
    fn write_among(&mut self, target: Name, tables: &[(Name, String)]) {
        self.targets.insert(target.at);
        self.found.pass(target.at);
        let meant =
            tables.iter().find(|(name, called)| *called == target.text.to_lowercase() || name.text == target.text);
        self.write(meant.map_or(target, |(name, _)| name.clone()));
    }

    fn update(&mut self, update: &Update) {
        let tables = tables(std::slice::from_ref(&update.table));
        if let [(name, _)] = &tables[..] {
            let (UpdateTableFromKind::BeforeSet(from) | UpdateTableFromKind::AfterSet(from)) =
                update.from.as_ref().unwrap_or(&NO_TABLES);
            // T-SQL's `UPDATE x SET … FROM a x` writes `a`.
            let aliased = self::tables(from)
                .into_iter()
                .filter(|(other, _)| self.dialect == Dialect::Ansi && other.text != name.text);
            return self.write_among(
                name.clone(),
                &aliased.filter(|(other, called)| !other.text.ends_with(called)).collect_vec(),
            );
        }
        let columns = update.assignments.iter().flat_map(|assignment| match &assignment.target {
            AssignmentTarget::ColumnName(column) => std::slice::from_ref(column),
            AssignmentTarget::Tuple(columns) => columns,
        });
        for column in columns {
            match column.0.split_last() {
                Some((_, owner @ [_, ..])) => self.write_among(name_of(&ObjectName(owner.into())), &tables),
                _ => self.found.mark_guessed("only the schema tells which of its tables this `UPDATE` writes"),
            }
        }
    }

    fn delete(&mut self, delete: &Delete) {
        let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
        let (from, using) = (tables(from), tables(delete.using.as_deref().unwrap_or_default()));
        for target in &delete.tables {
            self.write_among(name_of(target), &from);
        }
        for (target, _) in from.into_iter().filter(|_| delete.tables.is_empty()) {
            // A common table expression hands the rows on.
            if delete.returning.is_some() && !self.withs.is_empty() {
                self.found.add(Effect::Read, target.clone());
            }
            self.write_among(target, if self.dialect == Dialect::Mysql { &using } else { &[] });
        }
    }
}

impl Visitor for Walker<'_> {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        match statement {
            Statement::Query(_) => {}
            Statement::Update(update) => self.update(update),
            Statement::Delete(delete) => self.delete(delete),
            Statement::Merge(merge) => {
                if let Some((name, _)) = table(&merge.table) {
                    self.write(name);
                }
            }
            Statement::Insert(insert) if let TableObject::TableName(name) = &insert.table => self.write(name_of(name)),
            _ => self.found.mark_guessed("this kind of statement is not known"),
        }
        NEXT
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let common = query.with.iter().flat_map(|with| with.cte_tables.iter().rev());
        let pending = common.map(|it| (self.common_name(fold(&it.alias.name)), &raw const *it.query)).collect_vec();
        let recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        let visible = pending.iter().filter(|_| recursive).map(|(name, _)| name.clone()).collect();
        self.withs.push(With { visible, pending });
        NEXT
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.withs.pop();
        if let Some(with) = self.withs.last_mut() {
            with.visible.extend(with.pending.pop_if(|(_, own)| std::ptr::eq(*own, query)).map(|(name, _)| name));
        }
        NEXT
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.aliases.push(HashSet::new());
        for (into, target) in select.into.iter().flat_map(|into| into.targets.iter().map(move |target| (into, target)))
        {
            let name = match target {
                Expr::Identifier(name) => joined([name].into_iter()),
                Expr::CompoundIdentifier(parts) => joined(parts.iter()),
                _ => continue,
            };
            match self.dialect {
                // There it is a variable.
                Dialect::Mysql | Dialect::Snowflake => self.found.pass(name.at),
                _ => self.found.add(if into.temporary { Effect::Temporary } else { Effect::Write }, name),
            }
        }
        NEXT
    }

    fn post_visit_select(&mut self, _: &Select) -> ControlFlow<()> {
        self.aliases.pop();
        NEXT
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        let Some((name, called)) = table(factor) else {
            if let TableFactor::Table { name, .. } = factor
                && let name @ ("dblink" | "external_query" | "result_scan" | "table_changes") =
                    name_of(name).text.as_str()
            {
                self.found.mark_guessed(format!("`{name}` reads tables that it does not show"));
            }
            return NEXT;
        };
        let common = self.withs.iter().any(|with| with.visible.contains(&self.common_name(name.text.clone())));
        // In BigQuery's `FROM orders o, o.items`, the second is a column.
        let owner = name.text.split_once('.').filter(|_| self.dialect == Dialect::Bigquery).map(|(owner, _)| owner);
        let column = owner.is_some_and(|owner| self.aliases.iter().any(|known| known.contains(owner)));
        let explicit = matches!(factor, TableFactor::Table { alias: Some(_), .. }) && owner != Some(&called);
        self.aliases.last_mut().filter(|_| explicit).map(|known| known.insert(called));
        if common || column || self.targets.contains(&name.at) || name.text == "dual" || name.text.starts_with('@') {
            self.found.pass(name.at);
        } else {
            self.found.add(Effect::Read, name);
        }
        NEXT
    }
}

impl Walker<'_> {
    /// Where backticks quote, the letter case in them does not tell two common table expressions apart.
    fn common_name(&self, name: String) -> String {
        if matches!(self.dialect, Dialect::Hive | Dialect::Spark | Dialect::Bigquery) {
            name.to_lowercase()
        } else {
            name
        }
    }
}

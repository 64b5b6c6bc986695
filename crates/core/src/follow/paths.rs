//! The values that a follower's settings can name: the leader's columns, the element of `for-each`, and their members.

use chrono_tz::Tz;

use crate::error::suggest;
use crate::expression::{FieldType, Scope};
use crate::model::{CqlType, Layout, ValueOptions, value};

/// Where a path begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Root {
    Column(usize),
    /// A list's or a set's element, or a map's key.
    Item,
    MapValue,
    /// The element's place in its collection, from 1.
    Position,
}

/// One element of the collection of `for-each`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Element<'a> {
    pub item: Option<&'a [u8]>,
    pub map_value: Option<&'a [u8]>,
    pub position: [u8; 4],
}

/// Such as `address.city` or `item.price`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Path {
    root: Root,
    /// Each user type on the way, with the place of the next member in it.
    members: Vec<(CqlType, usize)>,
    pub cql_type: CqlType,
}

impl Path {
    /// The leader's column that it begins with, if it does.
    pub fn column(&self) -> Option<usize> {
        if let Root::Column(column) = self.root { Some(column) } else { None }
    }

    pub fn is_whole_column(&self, column: usize) -> bool {
        self.root == Root::Column(column) && self.members.is_empty()
    }

    pub fn read<'a>(&self, row: &[Option<&'a [u8]>], element: &'a Element<'a>) -> Option<&'a [u8]> {
        let mut bytes = match self.root {
            Root::Column(column) => *row.get(column)?,
            Root::Item => element.item,
            Root::MapValue => element.map_value,
            Root::Position => Some(&element.position[..]),
        }?;
        for (user_type, member) in &self.members {
            bytes = value::part(bytes, user_type, *member)?;
        }
        Some(bytes)
    }
}

/// A leader's row, as the expressions of one follower see it.
pub struct LeaderScope<'a> {
    leader: &'a Layout,
    pub timezone: Option<Tz>,
    /// The collection of `for-each`.
    pub(super) each: Option<Path>,
    /// What is in each slot.
    pub(super) slots: Vec<Path>,
}

impl<'a> LeaderScope<'a> {
    pub fn new(leader: &'a Layout, for_each: Option<&str>, timezone: Option<Tz>) -> Result<Self, String> {
        let mut scope = Self { leader, timezone, each: None, slots: Vec::new() };
        let Some(name) = for_each else { return Ok(scope) };
        let path = scope.find(name).map_err(|cause| format!("`for-each`: {cause}"))?;
        if !matches!(path.cql_type, CqlType::List { .. } | CqlType::Set { .. } | CqlType::Map { .. }) {
            return Err(format!("`for-each` takes a list, a set or a map, and `{name}` is {}", path.cql_type));
        }
        scope.each = Some(path);
        Ok(scope)
    }

    /// The names with which a path can begin. The element's come first, and hide columns of the same name.
    fn roots(&self) -> Vec<(&str, Root, &CqlType)> {
        let mut roots = match self.each.as_ref().map(|each| &each.cql_type) {
            Some(CqlType::List { element, .. } | CqlType::Set { element, .. }) => {
                vec![("item", Root::Item, &**element)]
            }
            Some(CqlType::Map { key, value, .. }) => {
                vec![("item.key", Root::Item, &**key), ("item.value", Root::MapValue, &**value)]
            }
            _ => Vec::new(),
        };
        roots.extend(self.each.as_ref().map(|_| ("item_position", Root::Position, &CqlType::Int)));
        let columns = self.leader.columns.iter().enumerate();
        roots.extend(columns.map(|(index, column)| (column.name.as_str(), Root::Column(index), &column.cql_type)));
        roots
    }

    pub(super) fn find(&self, path: &str) -> Result<Path, String> {
        let roots = self.roots();
        let begin = |text: &str| {
            roots.iter().find_map(|(name, root, cql_type)| {
                let rest = text.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
                Some((*root, *cql_type, rest.to_owned()))
            })
        };
        let (root, mut cql_type, rest) =
            begin(path).or_else(|| begin(&path.to_lowercase())).ok_or_else(|| self.unknown(path))?;
        let mut members = Vec::new();
        for name in rest.split('.').skip(1) {
            let CqlType::Udt { fields, .. } = cql_type else {
                return Err(format!("`{path}` goes into a value of type {cql_type}, which has no members"));
            };
            let hint = || suggest(name, fields.iter().map(|(field, _)| field.as_str()));
            let member = fields.iter().position(|(field, _)| field == name);
            let member = member.ok_or_else(|| format!("the type {cql_type} has no member `{name}`{}", hint()))?;
            members.push((cql_type.clone(), member));
            cql_type = &fields[member].1;
        }
        Ok(Path { root, members, cql_type: cql_type.clone() })
    }

    fn unknown(&self, path: &str) -> String {
        let (leader, first) = (&self.leader.name, path.split('.').next().unwrap_or(path));
        if self.leader.all_columns.iter().any(|column| column.name == first) {
            return format!(
                "`{first}` of {leader} is static, unmapped, another source's or the strategy's own, so it does not \
                 change with the row's version"
            );
        }
        format!("{leader} has no column `{path}`{}", suggest(path, self.roots().iter().map(|(name, ..)| *name)))
    }
}

impl Scope for LeaderScope<'_> {
    fn timezone(&self) -> Option<Tz> {
        self.timezone
    }

    fn type_of(&self, path: &str) -> Result<FieldType, String> {
        self.find(path).map(|path| FieldType::Fixed(path.cql_type))
    }

    fn bind(&mut self, path: &str, _: &CqlType) -> (usize, ValueOptions) {
        // `type_of` has found the path already.
        let slot = self.slots.len();
        self.slots.extend(self.find(path).ok());
        (slot, ValueOptions::default())
    }
}

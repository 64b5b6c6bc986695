//! The rows of a `for-each`, and their names.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::Value as Json;

use super::limit::{MOST_STEPS, too_many};
use crate::error::Result;
use crate::spec::Module;
use crate::template::{Vars, is_list};
use crate::vars::{Stored, restore, type_of};

/// With several loops, every combination. A loop may use the variables of those before it.
pub fn rows(module: &Module, vars: &Vars) -> Result<Vec<Stored>> {
    let (mut rows, mut vars) = (vec![Stored::new()], vars.clone());
    for binding in &module.for_each {
        let mut longer = Vec::new();
        for row in &rows {
            vars.extend(restore(row));
            let grid = binding.shape.value(&vars)?;
            let Some(Ok(Json::Array(items))) = is_list(&grid).then(|| serde_json::to_value(&grid)) else {
                let found = type_of(&grid).unwrap_or("null");
                return Err(binding
                    .at
                    .invalid(format_args!("`for-each` needs a list, but `{}` is given {found}", binding.name)));
            };
            if longer.len() + items.len() > MOST_STEPS {
                return Err(too_many(&binding.at));
            }
            longer.extend(
                items.into_iter().map(|item| row.clone().into_iter().chain([(binding.name.clone(), item)]).collect()),
            );
        }
        rows = longer;
    }
    Ok(rows)
}

/// What stands between the brackets of each instance's name.
pub fn labels(module: &Module, rows: &[Stored]) -> Vec<String> {
    let mut taken = HashSet::new();
    let unique = |(index, row): (usize, &Stored)| {
        let mut parts = module.for_each.iter().map(|binding| row.get(&binding.name).and_then(label));
        let mut label = parts.by_ref().map(|part| part.unwrap_or_else(|| (index + 1).to_string())).join(",");
        while !taken.insert(label.clone()) {
            label = format!("{label}#{}", index + 1);
        }
        label
    };
    rows.iter().enumerate().map(unique).collect()
}

fn label(value: &Json) -> Option<String> {
    let scalar = |value: &Json| match value {
        Json::String(text) => Some(text.chars().take(100).map(|c| if c.is_control() { '?' } else { c }).collect()),
        Json::Bool(_) | Json::Number(_) => Some(value.to_string()),
        _ => None,
    };
    match value {
        Json::Object(fields) => {
            ["id", "name"].iter().flat_map(|key| fields.get(*key)).chain(fields.values()).find_map(scalar)
        }
        Json::Array(items) => items.iter().find_map(scalar),
        _ => scalar(value),
    }
}

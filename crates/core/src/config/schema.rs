//! The JSON Schema of the file. Editors complete from it, and a variable takes its type from it.

use std::sync::LazyLock;

use serde_json::Value;

/// A test keeps its keys and choices equal to those that the settings take.
pub const JSON_SCHEMA: &str = include_str!("../../lastword.schema.json");

static SCHEMA: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(JSON_SCHEMA).unwrap_or_default());

/// Whether one form of the setting that `path` leads to has this type of JSON, and no other.
pub(super) fn takes(path: &[String], json_type: &str) -> bool {
    forms_at(&SCHEMA, path).iter().any(|form| form["type"] == json_type)
}

/// The forms that the setting at `path` below `node` may have.
fn forms_at(node: &'static Value, path: &[String]) -> Vec<&'static Value> {
    if let Some(target) = node["$ref"].as_str().and_then(|link| SCHEMA.pointer(link.trim_start_matches('#'))) {
        return forms_at(target, path);
    }
    if let Some(forms) = node["anyOf"].as_array() {
        return forms.iter().flat_map(|form| forms_at(form, path)).collect();
    }
    let Some((key, rest)) = path.split_first() else { return vec![node] };
    let inner = node["properties"].get(key).or_else(|| node.get("additionalProperties"));
    inner.map_or_else(Vec::new, |inner| forms_at(inner, rest))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use itertools::Itertools;
    use serde_json::json;

    use super::*;
    use crate::config::Config;

    /// What the settings say of a file that has `value` at `path`, beside the least that its sections need.
    fn complaint(path: &[String], value: &str) -> Option<String> {
        let mut file = json!({ "cassandra": { "nodes": ["n"] } });
        let place = path.iter().fold(&mut file, |section, key| &mut section[key]);
        *place = serde_json::from_str(value).unwrap();
        Config::parse(&toml::to_string(&file).unwrap()).err().map(|error| error.to_string())
    }

    /// The names that a refusal lists as right.
    fn expected_in(said: Option<String>) -> BTreeSet<String> {
        let said = said.unwrap_or_default();
        let (_, names) = said.split_once("expected").unwrap_or_else(|| panic!("no list in: {said}"));
        names.split('`').skip(1).step_by(2).map(String::from).collect()
    }

    /// Compares the setting at `path` and all below it, and answers how many lists of names it has compared.
    fn compare(path: &[String]) -> usize {
        let below = |key: &str| [path, &[key.to_owned()]].concat();
        let (forms, mut compared) = (forms_at(&SCHEMA, path), 0);
        let last = path.last().map_or("", String::as_str);
        // These have no single list in their refusals, or hold sections like those around them.
        if ["strategy", "sasl-mechanism", "sources", "defaults", "include", "ttl", "properties"].contains(&last) {
            return 0;
        }
        for form in forms {
            if let Some(choices) = form["enum"].as_array() {
                let choices: BTreeSet<String> = choices.iter().map(|it| it.as_str().unwrap().into()).collect();
                assert_eq!(choices, expected_in(complaint(path, "\"unheard-of\"")), "{path:?}");
                compared += 1;
            } else if let Some(keys) = form["properties"].as_object() {
                // `include` and `defaults` are gone before the settings are given their meaning.
                let own = keys.keys().filter(|key| !["include", "defaults"].contains(&key.as_str()));
                let known = expected_in(complaint(&below("unheard-of"), "1"));
                assert_eq!(own.cloned().collect::<BTreeSet<_>>(), known, "{path:?}");
                compared += 1 + keys.keys().map(|key| compare(&below(key))).sum::<usize>();
            } else if form["additionalProperties"].is_object() {
                compared += compare(&below("a.b"));
            } else if let Some(sample) = form["type"].as_str().and_then(sample_of) {
                let said = complaint(path, sample).unwrap_or_default();
                assert!(!said.contains("invalid type"), "{path:?}: {said}");
            }
        }
        compared
    }

    fn sample_of(json_type: &str) -> Option<&'static str> {
        [("boolean", "true"), ("integer", "2000"), ("array", "[\"x\"]")]
            .into_iter()
            .find_map(|(name, sample)| (name == json_type).then_some(sample))
    }

    #[test]
    fn the_schema_has_the_keys_and_choices_of_the_settings() {
        assert!(compare(&[]) > 40);
    }

    /// Knows the keywords that the schema uses. It takes any `pattern` for that of a variable.
    fn is_valid(value: &Value, node: &'static Value) -> bool {
        forms_at(node, &[]).into_iter().any(|form| {
            let json_type = match value {
                Value::String(_) => "string",
                Value::Bool(_) => "boolean",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
                _ => "integer",
            };
            let is_listed = |list: &Value, it: &Value| list.as_array().is_some_and(|list| list.contains(it));
            let is_valid_member = |(key, inner): (&String, &Value)| {
                let schema = form["properties"].get(key).unwrap_or(&form["additionalProperties"]);
                schema.is_object() && is_valid(inner, schema)
            };
            (form["type"] == json_type || is_listed(&form["type"], &json!(json_type)))
                && (form["enum"].is_null() || is_listed(&form["enum"], value))
                && (form["pattern"].is_null() || value.as_str().is_some_and(|text| text.contains("${")))
                && value.as_array().into_iter().flatten().all(|item| is_valid(item, &form["items"]))
                && value.as_object().into_iter().flatten().all(is_valid_member)
        })
    }

    fn is_valid_file(text: &str) -> bool {
        fn as_json(value: toml::Value) -> Value {
            match value {
                toml::Value::Datetime(time) => json!(time.to_string()),
                toml::Value::Table(table) => table.into_iter().map(|(key, inner)| (key, as_json(inner))).collect(),
                other => json!(other),
            }
        }
        is_valid(&as_json(toml::Value::Table(text.parse().unwrap())), &SCHEMA)
    }

    #[test]
    fn the_files_of_the_manual_and_the_examples_fit_the_schema() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let texts = |pattern: &str| {
            let paths = glob::glob(root.join(pattern).to_str().unwrap()).unwrap();
            paths.map(|path| std::fs::read_to_string(path.unwrap()).unwrap()).collect_vec()
        };
        let pages = [texts("docs/**/*.md"), texts("README.md")].concat();
        let blocks = pages.iter().flat_map(|page| page.split("```toml\n").skip(1));
        let blocks = blocks.map(|rest| rest.split("```").next().unwrap().to_owned()).collect_vec();
        let files = [texts("examples/**/*.toml"), texts("tests/releases/*/lastword.toml")].concat();
        assert!(blocks.len() > 10 && files.len() > 1);
        for text in blocks.iter().chain(&files) {
            assert!(is_valid_file(text), "{text}");
        }
        for wrong in ["cassandra.node = 'n'", "defaults.precision = 'hour'", "tables.'a.b'.tie-window = 'wide'"] {
            assert!(!is_valid_file(wrong), "{wrong}");
        }
    }
}

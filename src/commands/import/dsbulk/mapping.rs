//! `schema.mapping`, such as `* = *, mail = email, changed = __timestamp` or `0 = id, 2 = name`.

use crate::commands::import::columns::Mapping;
use crate::commands::import::job::Section;
use crate::commands::import::notes::Effect;
use crate::commands::import::options::Options;
use crate::commands::import::syntax;

const OPTION: &str = "schema.mapping";

/// A file with no header gets one in `batch`, in which the field of index 2 is `field2`.
pub fn translate(options: &mut Options, has_names: bool, batch: &mut Section) -> Mapping {
    let text = options.word(OPTION).unwrap_or_else(|| "* = *".into());
    let mut reader = Reader { mapping: Mapping::default(), header: Vec::new(), has_names };
    for (position, entry) in syntax::split(syntax::inside(&text, '{', '}'), &[',']).into_iter().enumerate() {
        if reader.add(position, entry).is_none() {
            let rule = "A field goes by its name in a file with a header, and else by its index. A constant needs \
                        `sql` in `columns`, and nothing may depend on the clock or on chance";
            options.differs(OPTION, format!("its entry {} does not translate. {rule}", position + 1));
        }
    }
    if !reader.header.is_empty() {
        batch.set("header", reader.header);
        options.note(Effect::Changed, OPTION, "if rows have more fields than `header` lists, add a \"\" for each");
    }
    reader.mapping
}

struct Reader {
    mapping: Mapping,
    header: Vec<String>,
    has_names: bool,
}

impl Reader {
    fn add(&mut self, position: usize, entry: &str) -> Option<()> {
        let index = position.to_string();
        let (field, column) = match syntax::split(entry, &['=', ':'])[..] {
            ["*", "*"] => return self.add_all_but(Vec::new()),
            ["*", excluded] => return self.add_all_but(syntax::split(syntax::inside(excluded, '[', ']'), &[','])),
            [column] if self.has_names => (column, column),
            [column] => (index.as_str(), column),
            [field, column] => (field, column),
            _ => return None,
        };
        let column = match column.to_ascii_lowercase().replace(' ', "").as_str() {
            "writetime(*)" => "__timestamp".to_owned(),
            "ttl(*)" => "__ttl".to_owned(),
            _ => syntax::name(column)?,
        };
        let field = self.field(field)?;
        // A field that is listed no longer fills the column of its own name.
        self.mapping.not_by_name.push(field.clone());
        self.mapping.add(column, field)
    }

    fn add_all_but(&mut self, excluded: Vec<&str>) -> Option<()> {
        self.mapping.by_name = true;
        for column in excluded {
            self.mapping.not_by_name.push(syntax::name(column.strip_prefix('-')?)?);
        }
        self.has_names.then_some(())
    }

    fn field(&mut self, text: &str) -> Option<String> {
        if self.has_names {
            let is_index = text.bytes().all(|letter| letter.is_ascii_digit());
            return syntax::name(text).filter(|_| !is_index);
        }
        let index = usize::from(text.parse::<u16>().ok()?);
        self.header.resize(self.header.len().max(index + 1), String::new());
        self.header[index] = format!("field{index}");
        Some(self.header[index].clone())
    }
}

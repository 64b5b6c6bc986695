//! A URL's parameters: the options, and the key's columns.

use lastword_cassandra::read::{self, Detail};
use lastword_core::model::Layout;
use lastword_core::model::value::excerpt;
use percent_encoding::percent_decode_str;

use super::problem::Problem;

pub const DEFAULT_LIMIT: usize = 100;

/// The query parameters. Those that are not taken as options name the key's columns.
pub struct Query(pub Vec<(String, String)>);

/// The name of an option, prefixed with underscores until it differs from every key column's name.
pub fn option_name(option: &str, layout: &Layout) -> String {
    let mut name = option.to_owned();
    while layout.key().iter().any(|column| column.name == name) {
        name.insert(0, '_');
    }
    name
}

impl Query {
    /// Refuses bytes that are not UTF-8. A form decoder would replace them, and so look up a different key.
    pub fn parse(query: Option<&str>) -> Result<Self, Problem> {
        let decode = |part: &str| {
            let decoded = percent_decode_str(&part.replace('+', " ")).decode_utf8().map(String::from);
            decoded.map_err(|_| Problem::bad_request(format_args!("{} is not percent-encoded UTF-8", excerpt(part))))
        };
        let pairs = query.unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.map(|(name, value)| Ok((decode(name)?, decode(value)?))).collect::<Result<_, _>>().map(Self)
    }

    pub fn take(&mut self, name: &str) -> Result<Option<String>, Problem> {
        let mut values = self.0.extract_if(.., |(given, _)| given == name).map(|(_, value)| value);
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(Problem::bad_request(format_args!("`{name}` is given twice"))),
        }
    }

    pub fn detail(&mut self, layout: &Layout) -> Result<Detail, Problem> {
        let name = option_name("explain", layout);
        match self.take(&name)?.map(|text| text.to_ascii_lowercase()).as_deref() {
            None | Some("false") => Ok(Detail::Row),
            Some("true") => Ok(Detail::Explained),
            Some(_) => Err(Problem::bad_request(format_args!("`{name}` must be true or false"))),
        }
    }

    pub fn limit(&mut self, layout: &Layout) -> Result<usize, Problem> {
        let limit = self.take(&option_name("limit", layout))?.map_or(DEFAULT_LIMIT, |text| text.parse().unwrap_or(0));
        read::check_limit(limit).map_err(Problem::bad_request)
    }

    pub fn cursor(&mut self, layout: &Layout) -> Result<Option<String>, Problem> {
        self.take(&option_name("cursor", layout))
    }
}

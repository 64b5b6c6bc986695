//! The parts of an address, and the form in which it may be shown.
//!
//! `postgres://ada:secret@db:5432/shop?sslmode=require` is shown as `postgresql://ada@db:5432/shop`.

use std::path::Path;

use lastword_core::error::{Code, Error, Result};
use lastword_formats::QUERY_SCHEME;

/// The parts of an address as they were typed. One that is left out is empty.
#[cfg_attr(not(feature = "postgres"), allow(dead_code, reason = "only the client reads the secret parts"))]
pub(super) struct Address<'a> {
    pub user: &'a str,
    pub password: &'a str,
    pub host: &'a str,
    pub port: &'a str,
    pub database: &'a str,
    pub parameters: &'a str,
}

impl<'a> Address<'a> {
    /// The error quotes nothing of the text, as any part of a wrong address may be a piece of its password.
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        let rest = text.strip_prefix(QUERY_SCHEME).or_else(|| text.strip_prefix("postgres://"));
        let rest = rest.ok_or("it must start with postgresql:// or postgres://")?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if rest.contains('@') {
            return Err("it has an @ after its host; inside a part, write @ as %40, / as %2F and ? as %3F");
        }
        let (login, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        if server.contains(',') {
            return Err("it names several hosts; name one");
        }
        let (host, port) = server.rsplit_once(':').filter(|_| !server.ends_with(']')).unwrap_or((server, ""));
        if !port.is_empty() && port.parse::<u16>().is_err() {
            return Err("its port is not a number up to 65535");
        }
        let (path, parameters) = rest.split_once('?').unwrap_or((rest, ""));
        if [host, path].iter().any(|part| part.contains(['=', '&', ';'])) {
            return Err("its parameters must follow a question mark, as in /shop?sslmode=require");
        }
        Ok(Self { user, password, host, port, database: path.strip_prefix('/').unwrap_or(path), parameters })
    }

    fn shown(&self) -> String {
        let Self { user, host, port, database, .. } = self;
        let at = if user.is_empty() { "" } else { "@" };
        let colon = if port.is_empty() { "" } else { ":" };
        format!("{QUERY_SCHEME}{user}{at}{host}{colon}{port}/{database}")
    }
}

/// Whether a text is meant as an address of PostgreSQL, even in the format of JDBC or SQLAlchemy. So is any other
/// that seems to hold a password, unless a file has that name.
pub fn is_address(text: &str) -> bool {
    let lower = text.to_lowercase();
    match lower.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '=', '@'])) {
        Some((scheme, _)) if scheme.contains("postgres") => true,
        Some(("s3" | "s3a" | "s3n", _)) => false,
        Some((_, rest)) => has_password(rest),
        None => has_password(&lower) && !Path::new(text).exists(),
    }
}

/// As in `ada:secret@db/shop` and `host=db password=secret`. The text is in lower case.
fn has_password(text: &str) -> bool {
    let has_login = text.split_once(':').is_some_and(|(user, rest)| !user.contains('/') && rest.contains('@'));
    let is_keyword = |(at, word): (usize, &str)| {
        let before = text[..at].trim_end_matches("ssl").chars().next_back();
        before.is_none_or(|mark| mark.is_whitespace() || ";?&'".contains(mark))
            && text[at + word.len()..].trim_start().starts_with('=')
    };
    has_login || text.match_indices("password").any(is_keyword)
}

/// An argument as it may be logged and stored. A path stays as it is.
pub fn without_secrets(text: &str) -> String {
    if !is_address(text) {
        return text.to_owned();
    }
    Address::parse(text).map_or_else(|_| format!("{QUERY_SCHEME}..."), |address| address.shown())
}

/// For a place that takes only files.
pub fn refuse_addresses(paths: &[String]) -> Result<()> {
    let Some(address) = paths.iter().find(|path| is_address(path)) else { return Ok(()) };
    let message = format!(
        "{} is a database, not a file; a command that has --query SQL reads it with that",
        without_secrets(address)
    );
    Err(Error::new(Code::Arguments, message))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_address_is_shown_without_its_password_and_parameters() {
        for (typed, shown) in [
            ("postgres://ada:secret@db:5432/shop?sslmode=require", "postgresql://ada@db:5432/shop"),
            ("postgresql://[::1]/shop?password=secret", "postgresql://[::1]/shop"),
            ("postgresql://[::1]:6432", "postgresql://[::1]:6432/"),
            ("postgresql://db/shop&password=secret", "postgresql://..."),
            ("jdbc:postgresql://db/shop?password=secret", "postgresql://..."),
            ("host=db password = 'se cret'", "postgresql://..."),
            ("Host=db;Password=secret", "postgresql://..."),
            ("ada:secret@db/shop", "postgresql://..."),
            ("pgsql://ada:secret@db/shop", "postgresql://..."),
            ("host=db/user=ada/10:00@a.csv", "host=db/user=ada/10:00@a.csv"),
            ("exports/postgres.csv", "exports/postgres.csv"),
            ("s3://postgres/a.csv", "s3://postgres/a.csv"),
        ] {
            assert_eq!(without_secrets(typed), shown);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_piece_of_a_password_is_shown_whatever_marks_it_has(password in "[X7:/@?#&=,% \\[\\]]{1,8}") {
            for typed in [format!("postgresql://ada:{password}@db/shop"), format!("postgresql://db?password={password}")] {
                let shown = without_secrets(&typed);
                prop_assert!(!shown.contains(['X', '7']), "{}", shown);
            }
        }
    }
}

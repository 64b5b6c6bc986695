//! Who may read.

use std::net::{IpAddr, SocketAddr};

use axum::http::uri::Authority;
use axum::http::{HeaderValue, Request, StatusCode, Version, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lastword_core::config::Secret;
use lastword_core::error::{Code, Error, Result};
use openssl::memcmp;
use openssl::sha::sha256;

use super::problem::Problem;

const SHORTEST_TOKEN: usize = 16;

/// The headers that proxies add, beside those that start with `x-forwarded-`.
const PROXY_HEADERS: [&str; 6] = ["forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip"];

/// Which clients the server answers.
pub enum Access {
    /// Allows clients on this machine that use a loopback host name. That excludes a web page which points its own name
    /// at 127.0.0.1, and a proxy, which asks on behalf of others.
    Local,
    /// Allows clients that send the token with this SHA-256 hash.
    Token([u8; 32]),
    Everybody,
}

impl Access {
    /// `has_login` says that Cassandra lets this process in by a password or a certificate.
    pub fn choose(address: SocketAddr, token: Option<Secret>, no_token: bool, has_login: bool) -> Result<Self> {
        let is_valid = |token: &str| token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic());
        match token {
            Some(token) if is_valid(token.expose()) => Ok(Self::Token(sha256(token.expose().as_bytes()))),
            Some(_) => Err(Error::new(
                Code::Arguments,
                format!(
                    "a token needs at least {SHORTEST_TOKEN} characters of ASCII, and no spaces; make one with `openssl rand -hex 32`"
                ),
            )),
            None if no_token => Ok(Self::Everybody),
            None if has_login => Err(Error::new(
                Code::Arguments,
                format!(
                    "whoever can reach {address} could read the tables with this login to Cassandra; give --token-file or \
                 --token-env, or --no-token if they all may"
                ),
            )),
            None if address.ip().to_canonical().is_loopback() => Ok(Self::Local),
            None => Err(Error::new(
                Code::Arguments,
                format!(
                    "other machines could read the tables at {address}; give --token-file or --token-env, or --no-token \
                 if something else keeps them out"
                ),
            )),
        }
    }

    pub(super) fn check<B>(&self, request: &Request<B>) -> Result<(), Problem> {
        let headers = request.headers();
        match self {
            Self::Local if !headers.get(header::HOST).is_none_or(is_loopback) => Err(Problem::new(
                StatusCode::FORBIDDEN,
                "wrong_host",
                "ask for localhost or 127.0.0.1; behind a proxy, serve with a token or --no-token",
            )),
            Self::Local if is_forwarded(request) => Err(Problem::new(
                StatusCode::FORBIDDEN,
                "forwarded",
                "the request has a proxy's header, or is HTTP/1.0; behind a proxy, serve with a token or --no-token",
            )),
            Self::Token(hash) if !has_token(request, hash) => Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                "send the header `Authorization: Bearer TOKEN`",
            )),
            _ => Ok(()),
        }
    }
}

/// Compares in constant time, so that the time of a refusal reveals nothing about the token.
fn has_token<B>(request: &Request<B>, hash: &[u8; 32]) -> bool {
    let given = request.headers().get(header::AUTHORIZATION).and_then(token_hash);
    given.is_some_and(|given| memcmp::eq(&given, hash))
}

/// Unless it is told otherwise, nginx adds no header, and forwards in HTTP/1.0.
fn is_forwarded<B>(request: &Request<B>) -> bool {
    let is_a_proxys = |name: &str| name.starts_with("x-forwarded-") || PROXY_HEADERS.contains(&name);
    request.version() < Version::HTTP_11 || request.headers().keys().any(|name| is_a_proxys(name.as_str()))
}

fn is_loopback(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
    })
}

/// A browser sends the token as the password of any user.
fn token_hash(authorization: &HeaderValue) -> Option<[u8; 32]> {
    let (scheme, given) = authorization.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(sha256(given.trim().as_bytes())),
        "basic" => Some(sha256(STANDARD.decode(given.trim()).ok()?.splitn(2, |byte| *byte == b':').nth(1)?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use lastword_core::error::Kind;

    use super::*;

    const TOKEN: &str = "0123456789:abcdef";

    fn choose(address: &str, token: Option<&str>, no_token: bool) -> Result<Access> {
        Access::choose(address.parse().unwrap(), token.map(|token| Secret::new(token.into())), no_token, false)
    }

    fn status(access: &Access, name: &str, value: &str) -> u16 {
        let request = Request::builder().header(name, value).body(()).unwrap();
        access.check(&request).map_or_else(|problem| problem.status.as_u16(), |()| 200)
    }

    #[test]
    fn only_loopback_goes_without_a_token_or_the_flag() {
        for address in ["127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(matches!(choose(address, None, false), Ok(Access::Local)), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[::ffff:192.0.2.1]:1"] {
            assert!(
                matches!(choose(address, None, false), Err(error) if error.kind() == Kind::Usage && error.message().contains("--no-token"))
            );
            assert!(matches!(choose(address, None, true), Ok(Access::Everybody)));
            assert!(matches!(choose(address, Some(TOKEN), false), Ok(Access::Token(_))));
        }
    }

    #[test]
    fn a_weak_token_is_refused_and_not_shown() {
        for token in ["hunter2", "hunter2 hunter2 hunter2", "hunter2éhunter2hunter2"] {
            assert!(
                matches!(choose("127.0.0.1:1", Some(token), false), Err(error) if error.kind() == Kind::Usage && !error.message().contains("hunter2"))
            );
        }
    }

    #[test]
    fn the_token_comes_as_a_bearer_or_as_a_password() {
        let access = choose("127.0.0.1:1", Some(TOKEN), false).unwrap();
        let basic = |login: &str| format!("Basic {}", STANDARD.encode(login));
        for value in [format!("Bearer {TOKEN}"), format!("bearer  {TOKEN}"), basic(&format!("ada:{TOKEN}"))] {
            assert_eq!(status(&access, "authorization", &value), 200, "{value}");
        }
        for value in [format!("Bearer {TOKEN}0"), "Bearer ".into(), TOKEN.into(), basic(TOKEN), "Basic !".into()] {
            assert_eq!(status(&access, "authorization", &value), 401, "{value}");
        }
    }

    #[test]
    fn a_login_is_lent_only_on_request() {
        let choose = |no_token| Access::choose("127.0.0.1:1".parse().unwrap(), None, no_token, true);
        assert!(
            matches!(choose(false), Err(error) if error.kind() == Kind::Usage && error.message().contains("--token-file"))
        );
        assert!(matches!(choose(true), Ok(Access::Everybody)));
    }

    #[test]
    fn a_local_server_answers_no_proxy() {
        for name in ["Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP"] {
            assert_eq!([Access::Local, Access::Everybody].map(|access| status(&access, name, "a")), [403, 200]);
        }
        assert!(Access::Local.check(&Request::builder().version(Version::HTTP_10).body(()).unwrap()).is_err());
    }

    #[test]
    fn a_local_server_answers_only_to_local_names() {
        for (host, expected) in
            [("LocalHost:80", 200), ("[::1]:80", 200), ("127.0.0.1", 200), ("localhost.example", 403), ("", 403)]
        {
            assert_eq!(status(&Access::Local, "host", host), expected, "{host}");
            assert_eq!(status(&Access::Everybody, "host", host), 200);
        }
    }
}

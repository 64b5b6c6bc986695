//! A client of a Confluent-compatible schema registry.
//!
//! | The registry | Is |
//! |---|---|
//! | gives the schema | remembered for good, as an id never changes its meaning |
//! | says that it has no such schema, or gives one that cannot be used | asked once more; then the message is rejected |
//! | does not answer, or answers 408, 429 or 5xx | [`Code::KafkaUnavailable`], to be waited out |
//! | refuses the login, shows a certificate that is not trusted, or answers as no registry would | [`Code::KafkaRefuses`] |

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use reqwest::blocking::Client;
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::web::{Service, is_outage};
use lastword_core::config::{KafkaSettings, Secret, SecretSource};
use lastword_core::error::{Code, Error, Result};
use lastword_core::model::value::excerpt;
use lastword_formats::{Registered, SchemaId, Schemas};

const SERVICE: Service = Service { section: "[kafka]", url: "registry", ca_file: "registry-ca-file" };

/// How long a missing schema is not asked for again.
const MISSING_FOR: Duration = Duration::from_secs(10);

/// How long a registry's replica gets to learn of a schema that was just registered.
const REPLICA_LAG: Duration = Duration::from_secs(1);

const LONGEST_ANSWER: u64 = 16 << 20;
const MOST_REFERENCES: usize = 200;

/// The registry's own codes for a missing subject, version and schema. Any other 404 means a wrong address.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];

/// The same in Apicurio's own API.
const APICURIO_NOT_FOUND: u32 = 404;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SchemaResponse {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Reference {
    /// Protobuf imports it by this.
    name: Option<String>,
    subject: String,
    version: i64,
}

#[derive(Deserialize)]
struct ErrorResponse {
    error_code: u32,
}

enum Password {
    Given(Option<Secret>),
    Kept(SecretSource),
}

/// A schema registry, with a cache of its answers. Every request blocks. It is not `Debug`, as it may hold a password.
pub struct Registry {
    /// Without the login, so that it may be shown.
    url: Url,
    login: Option<(String, Password)>,
    ca_file: Option<PathBuf>,
    client: OnceLock<Result<Client>>,
    cache: Mutex<SchemaCache>,
}

#[derive(Default)]
struct SchemaCache {
    schemas: HashMap<SchemaId, Arc<Registered>>,
    missing: HashMap<SchemaId, (Instant, String)>,
}

impl Registry {
    /// The configured registry, if any. Nothing is asked or read yet, so a loader needs no password.
    pub fn of(settings: &KafkaSettings) -> Result<Option<Self>> {
        let usage = |message: &str| Error::new(Code::Config, format!("[kafka] {message}"));
        let Some(typed) = &settings.registry else { return Ok(None) };
        // A password with a bare `/`, `?` or `#` would end up in the part that is shown.
        let plain = |url: &Url| !url.path().contains('@') && url.query().is_none() && url.fragment().is_none();
        let url = Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https") && plain(url));
        let malformed = || usage("`registry` is not a URL such as https://HOST:PORT; percent-encode any login in it");
        let mut url = url.ok_or_else(malformed)?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let in_url = Some(url.username()).filter(|name| !name.is_empty()).map(decoded);
        let password = match (url.password(), settings.registry_password()?) {
            (given, None) => Password::Given(given.map(decoded).map(Secret::new)),
            (None, Some(source)) => Password::Kept(source),
            _ => return Err(usage("the registry's password is given in two ways; keep one")),
        };
        let login = match (settings.registry_username.clone().or(in_url), password) {
            (Some(name), password) => Some((name, password)),
            (None, Password::Given(None)) => None,
            (None, _) => return Err(usage("the registry has a password but no user; set `registry-username`")),
        };
        url.set_username("").and(url.set_password(None)).map_err(|()| malformed())?;
        let ca_file = settings.registry_ca_file.clone();
        if ca_file.is_some() && url.scheme() == "http" {
            return Err(usage("`registry-ca-file` is set, but `registry` does not start with https://"));
        }
        Ok(Some(Self { url, login, ca_file, client: OnceLock::new(), cache: Mutex::default() }))
    }

    /// Checks that the registry answers and accepts the login.
    pub fn try_out(&self) -> Result<()> {
        self.ask::<Vec<IgnoredAny>>(&["subjects"], Some("limit=1")).map(drop)
    }

    fn fetch(&self, id: SchemaId) -> Result<Result<Registered, String>> {
        let stored = match id {
            // Its ids are Java `int`s. A larger number gets the same answer as a wrong URL, which would stop the table.
            SchemaId::Number(number) if i32::try_from(number).is_err() => None,
            SchemaId::Number(_) => self.ask::<SchemaResponse>(&["schemas", "ids", &id.to_string()], None)?,
            SchemaId::Guid(_) => self.ask(&["schemas", "guids", &id.to_string()], None)?,
            SchemaId::Global(number) if i64::try_from(number).is_err() => None,
            SchemaId::Global(_) => {
                let Some((root, _)) = self.url.path().split_once("/apis/ccompat/") else {
                    return Ok(Err(format!(
                        "schema {id} has a global id of Apicurio; set `registry` to its URL that ends in /apis/ccompat/v7"
                    )));
                };
                let mut url = self.url.clone();
                url.set_path(&format!("{root}/apis/registry/v2/ids/globalIds/{id}"));
                url.set_query(Some("dereference=true"));
                let schema = self.get_json::<serde_json::Value>(url, &[APICURIO_NOT_FOUND])?;
                schema.map(|schema| {
                    // This API does not say the schema's kind, but Avro has no type `object`.
                    let is_json = schema["type"] == "object" || schema.get("$schema").is_some();
                    let schema_type = is_json.then(|| "JSON".to_owned());
                    SchemaResponse { schema: schema.to_string(), schema_type, references: None }
                })
            }
        };
        let Some(stored) = stored else {
            return Ok(Err(format!("the registry has no schema {id}; check that its producer uses this registry")));
        };
        let mut texts = Vec::new();
        let gathered = self.gather(&stored, &mut HashSet::new(), &mut texts)?;
        let parsed = gathered.and_then(|()| Registered::of_kind(stored.schema_type.as_deref(), &stored.schema, &texts));
        Ok(parsed.map_err(|cause| format!("schema {id} cannot be used: {cause}")))
    }

    /// Adds the name and the text of each schema that one refers to, once, and after those that it refers to in turn.
    fn gather(
        &self,
        of: &SchemaResponse,
        seen: &mut HashSet<Reference>,
        texts: &mut Vec<(String, String)>,
    ) -> Result<Result<(), String>> {
        for reference in of.references.iter().flatten() {
            if !seen.insert(reference.clone()) {
                continue;
            }
            if seen.len() > MOST_REFERENCES {
                return Ok(Err(format!("it refers to more than {MOST_REFERENCES} others, which is the limit")));
            }
            let Reference { name, subject, version } = reference;
            let path = ["subjects", subject, "versions", &version.to_string()];
            let Some(stored) = self.ask::<SchemaResponse>(&path, Some("deleted=true"))? else {
                return Ok(Err(format!("it refers to version {version} of {}, which is gone", excerpt(subject))));
            };
            if let Err(cause) = self.gather(&stored, seen, texts)? {
                return Ok(Err(cause));
            }
            texts.push((name.as_ref().unwrap_or(subject).clone(), stored.schema));
        }
        Ok(Ok(()))
    }

    /// The answer to a GET; `None` if the registry has no such thing.
    fn ask<T: DeserializeOwned>(&self, path: &[&str], query: Option<&str>) -> Result<Option<T>> {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url.set_query(query);
        self.get_json(url, &NOT_FOUND)
    }

    /// `not_found` are the codes by which it says that it has no such thing.
    fn get_json<T: DeserializeOwned>(&self, url: Url, not_found: &[u32]) -> Result<Option<T>> {
        let name = format!("the schema registry at {}", self.url);
        let mut request = self.client()?.get(url);
        if let Some((user, password)) = &self.login {
            request = request.basic_auth(user, password.read()?.as_ref().map(Secret::expose));
        }
        let response = request.send().map_err(|error| SERVICE.unanswered(&name, &error.without_url()))?;
        let (status, mut body) = (response.status(), Vec::new());
        response.take(LONGEST_ANSWER).read_to_end(&mut body).map_err(|error| SERVICE.unanswered(&name, &error))?;
        let foreign = || {
            Error::new(
                Code::KafkaRefuses,
                format!("{name} answers {status}, but not as a registry does; check `registry`"),
            )
        };
        let says_missing =
            || serde_json::from_slice(&body).is_ok_and(|said: ErrorResponse| not_found.contains(&said.error_code));
        match status {
            StatusCode::OK => serde_json::from_slice(&body).map(Some).map_err(|_| foreign()),
            StatusCode::NOT_FOUND if says_missing() => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Error::new(
                Code::KafkaRefuses,
                format!("{name} refuses the login ({status}); check `registry-username` and its password in [kafka]"),
            )),
            _ if is_outage(status) => Err(Error::new(Code::KafkaUnavailable, format!("{name} answers {status}"))),
            _ => Err(foreign()),
        }
    }

    fn client(&self) -> Result<&Client> {
        let client = self.client.get_or_init(|| SERVICE.client(&self.url, self.ca_file.as_deref()));
        client.as_ref().map_err(Error::clone)
    }
}

impl Schemas for Registry {
    fn get(&self, id: SchemaId) -> Result<Result<Arc<Registered>, String>> {
        let mut cache = self.cache.lock();
        if let Some(schema) = cache.schemas.get(&id) {
            return Ok(Ok(Arc::clone(schema)));
        }
        if let Some((_, cause)) = cache.missing.get(&id).filter(|(since, _)| since.elapsed() < MISSING_FOR) {
            return Ok(Err(cause.clone()));
        }
        cache.missing.retain(|_, (since, _)| since.elapsed() < MISSING_FOR);
        let mut fetched = self.fetch(id)?.map(Arc::new);
        // Retry once for a lagging replica, but not while other ids are missing, or each invalid id would cost a wait.
        if fetched.is_err() && cache.missing.is_empty() {
            std::thread::sleep(REPLICA_LAG);
            fetched = self.fetch(id)?.map(Arc::new);
        }
        match &fetched {
            Ok(schema) => {
                cache.schemas.insert(id, Arc::clone(schema));
            }
            Err(cause) => {
                cache.missing.insert(id, (Instant::now(), cause.clone()));
            }
        }
        Ok(fetched)
    }
}

impl Password {
    /// Read anew for each request, so that a file may be replaced while the consumer runs.
    fn read(&self) -> Result<Option<Secret>> {
        match self {
            Self::Given(password) => Ok(password.clone()),
            Self::Kept(source) => source.read().map(Some),
        }
    }
}

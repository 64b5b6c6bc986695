//! Passwords, which a setting only points to.

use std::env::VarError;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};

/// A password. It has no `Display`, and its `Debug` hides it.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: String) -> Self {
        Self(text)
    }

    /// For the driver that sends it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// Where a password is. No error shows the variable's name or the path, in case the password itself was typed there.
#[derive(Clone)]
pub struct SecretSource {
    /// The start of the two settings' names, such as `password`.
    setting: &'static str,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Variable(String),
    File(PathBuf),
}

impl SecretSource {
    /// From the settings `SETTING-env` and `SETTING-file`, if one of them is there.
    pub fn of(setting: &'static str, variable: Option<&str>, file: Option<&Path>) -> Result<Option<Self>> {
        let place = match (variable, file) {
            (None, None) => return Ok(None),
            (Some(name), None) => Place::Variable(name.into()),
            (None, Some(path)) => Place::File(path.into()),
            (Some(_), Some(_)) => {
                return Err(Error::new(
                    Code::Config,
                    format!("`{setting}-env` and `{setting}-file` are both set; keep one"),
                ));
            }
        };
        Ok(Some(Self { setting, place }))
    }

    /// A file's byte order mark and last line break are no part of the password.
    pub fn read(&self) -> Result<Secret> {
        let setting = self.setting;
        let (place, text) = match &self.place {
            Place::Variable(name) => {
                let text = std::env::var(name).map_err(|error| match error {
                    VarError::NotPresent => "is not set".to_owned(),
                    VarError::NotUnicode(_) => "is not UTF-8".to_owned(),
                });
                (format!("the environment variable that `{setting}-env` names"), text)
            }
            Place::File(path) => {
                let bare = |text: String| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
                let text = std::fs::read_to_string(path).map(bare).map_err(|error| format!("cannot be read: {error}"));
                (format!("the file that `{setting}-file` names"), text)
            }
        };
        let fault = match text {
            Ok(text) if text.is_empty() => "is empty".into(),
            Ok(text) if text.contains(['\0', '\n']) => "holds more than one line of text".into(),
            Ok(text) => return Ok(Secret(text)),
            Err(fault) => fault,
        };
        Err(Error::new(Code::Config, format!("{place} {fault}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_file(content: &[u8]) -> Result<Secret> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        SecretSource::of("password", None, Some(file.path())).unwrap().unwrap().read()
    }

    #[test]
    fn a_file_may_be_saved_by_any_editor() {
        for content in [" pä ss ", " pä ss \n", "\u{feff} pä ss \r\n"] {
            let secret = from_file(content.as_bytes()).unwrap();
            assert_eq!((secret.expose(), format!("{secret:#?}").as_str()), (" pä ss ", "<hidden>"));
        }
    }

    #[test]
    fn a_fault_names_the_setting_and_nothing_that_was_typed() {
        let named = |variable, file| SecretSource::of("password", variable, file).and_then(|it| it.unwrap().read());
        for (read, expected) in [
            (from_file(b"\n"), "`password-file` names is empty"),
            (from_file(b"ada\nhunter2\n"), "more than one line"),
            (from_file(b"hunter2\xff"), "UTF-8"),
            (named(None, Some(Path::new("hunter2"))), "`password-file` names cannot be read"),
            (named(Some("hunter2"), None), "`password-env` names is not set"),
            (named(Some("hunter2="), None), "`password-env` names is not set"),
            (named(Some("hunter2"), Some(Path::new("hunter2"))), "keep one"),
        ] {
            let Err(error) = read else { panic!("no fault: {expected}") };
            assert_eq!(error.code(), Code::Config);
            let text = error.to_string();
            assert!(text.contains(expected) && !text.contains("hunter2"), "{text}");
        }
    }
}

//! A list of an export's files, in the form that Redshift's `UNLOAD ... MANIFEST` writes:
//!
//! ```json
//! {"entries": [{"url": "s3://bucket/night/part_00.csv", "meta": {"content_length": 5956}}]}
//! ```

use std::io::{BufReader, Read};

use itertools::Itertools;
use serde::Deserialize;

use lastword_formats::LONGEST_RECORD;

#[derive(Debug, Deserialize)]
pub struct Manifest {
    entries: Vec<Listed>,
}

#[derive(Debug, Deserialize)]
struct Listed {
    url: String,
    #[serde(default)]
    meta: Meta,
}

#[derive(Debug, Default, Deserialize)]
struct Meta {
    content_length: Option<u64>,
}

impl Manifest {
    pub fn may_be_named(name: &str) -> bool {
        name.to_ascii_lowercase().trim_end_matches(".json").ends_with("manifest")
    }

    /// `None` if the file holds something else.
    pub fn read(file: impl Read) -> Option<Self> {
        serde_json::from_reader(BufReader::new(file.take(LONGEST_RECORD as u64))).ok()
    }

    /// Fails unless the files, given by name and size, are just those that the manifests list.
    pub fn check(manifests: &[Self], files: &[(&str, Option<u64>)]) -> Result<(), String> {
        let mut unlisted = files.iter().into_group_map_by(|(name, _)| last_step(name));
        for Listed { url, meta } in manifests.iter().flat_map(|manifest| &manifest.entries).unique_by(|it| &it.url) {
            let lacking = || format!("the manifest lists {url}, which is not among the files");
            let namesakes = unlisted.get_mut(last_step(url)).ok_or_else(lacking)?;
            // The files may have been copied elsewhere, so only the ends of their paths agree.
            let shared = |name: &str| name.rsplit('/').zip(url.rsplit('/')).take_while(|(a, b)| a == b).count();
            let best = namesakes.iter().position_max_by_key(|(name, _)| shared(name)).ok_or_else(lacking)?;
            let (name, size) = namesakes.swap_remove(best);
            if let Some((size, listed)) = size.zip(meta.content_length).filter(|(size, listed)| size != listed) {
                return Err(format!("{name} has {size} bytes, and the manifest says {listed}"));
            }
        }
        unlisted.values().flatten().min().map_or(Ok(()), |(name, _)| Err(format!("the manifest does not list {name}")))
    }
}

fn last_step(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_one_name_are_told_apart_by_their_folders() {
        let text =
            r#"{"entries": [{"url": "s3://b/z=1/p.csv", "meta": {"content_length": 1}}, {"url": "s3://b/z=2/p.csv"}]}"#;
        let check = |files: &[_]| Manifest::check(&[Manifest::read(text.as_bytes()).unwrap()], files);
        assert_eq!(check(&[("in/z=2/p.csv", Some(2)), ("in/z=1/p.csv", Some(1))]), Ok(()));
        assert!(check(&[("in/z=2/p.csv", Some(1)), ("in/z=1/p.csv", Some(2))]).unwrap_err().contains("2 bytes"));
        assert!(check(&[("in/z=1/p.csv", Some(1))]).unwrap_err().contains("z=2/p.csv, which is not among"));
    }
}

//! `s3://` paths: the objects that they mean, and their bytes by range.

mod bucket;
pub mod client;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures::TryStreamExt;
use glob::{MatchOptions, Pattern};
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};

pub use self::bucket::Bucket;
use self::client::{describe, is_mistake, wait};
use super::markers::{Listing, TEMPORARY};
use super::names::is_passed_over;
use super::paths::{self, WILDCARDS};
use super::source::Input;
use lastword_core::config::{FileFormat, S3Settings};
use lastword_core::error::{Code, Error, Result};
use lastword_formats::{FileBytes, Ranges, lakes};

/// How much of an object is fetched at once when it is read from start to end.
const PART: u64 = 8 << 20;

/// An object as it was when it was listed. Not `Debug`: the client holds the keys.
#[derive(Clone)]
pub struct Object {
    store: Arc<AmazonS3>,
    meta: ObjectMeta,
    pub url: String,
    replaced: Arc<AtomicBool>,
}

/// What follows the scheme, if a path is one in S3. Hadoop writes it `s3a`.
pub fn address(typed: &str) -> Option<&str> {
    ["s3://", "s3a://"].iter().find_map(|scheme| typed.strip_prefix(scheme))
}

/// The objects that `BUCKET/KEY` names, in order. The key is an object's, or else a prefix or a glob, and then
/// what lies around them is added to `around`.
pub fn expand(
    address: &str,
    settings: &S3Settings,
    unnamed: Option<FileFormat>,
    around: &mut Listing,
) -> Result<Vec<Object>> {
    let (bucket, key) = Bucket::of(address, settings)?;
    let store = Arc::clone(&bucket.store);
    let unreadable = |cause: &dyn std::fmt::Display| format!("cannot read s3://{address}: {cause}");
    let in_address = |error: Error| error.within(format_args!("cannot read s3://{address}"));
    let failed = |error: object_store::Error| in_address(client::failure(&error));
    let parse = |key: &str| Path::parse(key).map_err(|error| Error::new(Code::NoInput, unreadable(&error)));

    if !key.is_empty() && !key.ends_with('/') {
        let (asked, path) = (store.clone(), parse(key)?);
        match wait(async move { asked.head(&path).await })
            .map_err(|cause| Error::new(Code::StorageUnavailable, cause))?
        {
            Ok(meta) => {
                check_tables(&store, std::slice::from_ref(&meta), None, unnamed).map_err(in_address)?;
                return Ok(vec![bucket.object(meta)]);
            }
            // A refusal of this request has no body to say why, and keys may be allowed only below the prefix.
            Err(error) if is_mistake(&error) => {}
            Err(error) => return Err(failed(error)),
        }
    }
    let key = key.trim_end_matches('/');
    let prefix = key.find(WILDCARDS).map_or(key, |wildcard| &key[..key[..wildcard].rfind('/').unwrap_or(0)]);
    let listing = store.list(Some(&parse(prefix)?)).try_collect::<Vec<_>>();
    let listed = wait(listing).map_err(|cause| Error::new(Code::StorageUnavailable, cause))?.map_err(failed)?;
    let chosen = select(key, listed.clone()).map_err(|cause| Error::new(Code::NoInput, unreadable(&cause)))?;
    check_tables(&store, &chosen, Some((prefix, &listed)), unnamed).map_err(in_address)?;
    // A glob is listed from the folder above it, where other jobs may be at work.
    let is_other_job = |name: &str| {
        steps(name).find(|(_, step)| *step == TEMPORARY).is_some_and(|(folder, _)| {
            let has_chosen = chosen.iter().any(|meta| meta.location.as_ref().starts_with(folder));
            folder.len() < prefix.len() || !(has_chosen || is_meant(key, folder.trim_end_matches('/')))
        })
    };
    for meta in listed.iter().filter(|meta| !is_other_job(meta.location.as_ref())) {
        around.add(&bucket.url(meta), meta.size, meta.last_modified.into());
    }
    Ok(chosen.into_iter().map(|meta| bucket.object(meta)).collect())
}

/// Whether a prefix or a glob means this name, or a folder above it.
fn is_meant(key: &str, name: &str) -> bool {
    let pattern = key.contains(WILDCARDS).then(|| Pattern::new(key).ok()).flatten();
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let fits = |path: &str| path == key || pattern.as_ref().is_some_and(|pattern| pattern.matches_with(path, options));
    key.is_empty() || name.match_indices('/').map(|(slash, _)| &name[..slash]).chain([name]).any(fits)
}

/// Those of the listed objects that a prefix or a glob means, in the order of a folder.
fn select(key: &str, mut listed: Vec<ObjectMeta>) -> Result<Vec<ObjectMeta>, String> {
    Pattern::new(key).map_err(|error| error.to_string())?;
    listed.sort_by(|a, b| a.location.as_ref().split('/').cmp(b.location.as_ref().split('/')));
    let mut chosen = Vec::new();
    for (index, meta) in listed.iter().enumerate() {
        let name = meta.location.as_ref();
        if !is_meant(key, name) {
            continue;
        }
        // Consoles and Hadoop make a folder by storing an empty object under its name.
        let has_children = listed.get(index + 1).is_some_and(|next| next.location.prefix_matches(&meta.location));
        let is_folder = meta.size == 0 && (has_children || lastword_formats::format_of(name.as_ref()).is_none());
        if !is_passed_over(name, key)? && !is_folder {
            chosen.push(meta.clone());
        }
    }
    Ok(chosen)
}

/// Fails if the chosen objects lie in a table. What a `listing` of a prefix does not show is asked for.
fn check_tables(
    store: &AmazonS3,
    chosen: &[ObjectMeta],
    listing: Option<(&str, &[ObjectMeta])>,
    unnamed: Option<FileFormat>,
) -> Result<()> {
    let names = chosen.iter().map(|meta| meta.location.as_ref());
    let typed: Vec<&str> = names.filter(|name| paths::may_be_in_a_table(name.as_ref(), unnamed)).collect();
    if typed.is_empty() {
        return Ok(());
    }
    let is_outage = Cell::new(false);
    let listed = listing.iter().flat_map(|(_, listed)| *listed).map(|meta| meta.location.as_ref());
    let listed: BTreeSet<&str> = listed.collect();
    let checked = lakes::check_paths(&typed, |folder, log| {
        let inside = format!("{folder}{}/", log.folder);
        if listing.is_some_and(|(prefix, _)| prefix.is_empty() || folder.starts_with(&format!("{prefix}/"))) {
            let mut below = listed.range(inside.as_str()..).take_while(|name| name.starts_with(&inside));
            return Ok(below.any(|name| log.is_shown_by(name)));
        }
        bucket::has_log(store, folder, *log).map_err(|error| {
            is_outage.set(error.is_retryable());
            error.to_string()
        })
    });
    checked.map_err(|cause| Error::new(if is_outage.get() { Code::StorageUnavailable } else { Code::NoInput }, cause))
}

/// Each name in a key, after the folder that it lies in.
fn steps(key: &str) -> impl Iterator<Item = (&str, &str)> {
    let starts = [0].into_iter().chain(key.match_indices('/').map(|(slash, _)| slash + 1));
    starts.map(|start| &key[..start]).zip(key.split('/'))
}

impl Input for Object {
    fn name(&self) -> &str {
        &self.url
    }

    fn identity(&self) -> Option<PathBuf> {
        Some(PathBuf::from(&self.url))
    }

    fn size(&self) -> Option<u64> {
        Some(self.length())
    }

    fn written_at(&self) -> Option<i64> {
        Some(self.meta.last_modified.timestamp_micros())
    }

    fn has_changed(&self) -> bool {
        self.was_replaced()
    }
}

impl FileBytes for Object {
    fn stream(&self) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.reader()))
    }

    fn ranges(&self) -> Result<Ranges> {
        let object = self.clone();
        Ok(Ranges { size: self.length(), fetch: Box::new(move |range| object.fetch(range)) })
    }
}

impl Object {
    fn length(&self) -> u64 {
        self.meta.size
    }

    /// Whether a read has found another object under its name.
    pub fn was_replaced(&self) -> bool {
        self.replaced.load(Ordering::Relaxed)
    }

    /// Fails if the object has been replaced, so that no load reads parts of two.
    pub fn fetch(&self, range: Range<u64>) -> io::Result<Bytes> {
        let (store, path, length) = (self.store.clone(), self.meta.location.clone(), range.end - range.start);
        let options = GetOptions::new().with_range(Some(range)).with_if_match(self.meta.e_tag.clone());
        let fetched = wait(async move { store.get_opts(&path, options).await?.bytes().await });
        if matches!(fetched, Ok(Err(object_store::Error::Precondition { .. }))) {
            self.replaced.store(true, Ordering::Relaxed);
        }
        match fetched.and_then(|bytes| bytes.map_err(|error| describe(&error))) {
            Ok(bytes) if bytes.len() as u64 == length => Ok(bytes),
            Ok(bytes) => Err(io::Error::other(format!("the server sent {} of {length} bytes", bytes.len()))),
            Err(cause) => Err(io::Error::other(cause)),
        }
    }

    pub fn reader(&self) -> impl Read {
        ObjectReader { object: self, next: 0, held: Bytes::new() }
    }
}

struct ObjectReader<'a> {
    object: &'a Object,
    /// Where the bytes after `held` start.
    next: u64,
    held: Bytes,
}

impl Read for ObjectReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() && self.next < self.object.length() {
            self.held = self.object.fetch(self.next..self.object.length().min(self.next + PART))?;
            self.next += self.held.len() as u64;
        }
        (&self.held.split_to(buffer.len().min(self.held.len()))[..]).read(buffer)
    }
}

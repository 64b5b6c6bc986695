//! Where the files of a table lie. Its log names them by URL, mostly relative to its folder.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::{Engine, StorageHandler};
use delta_kernel_default_engine::DefaultEngine;
use lastword_core::error::{Code, Error, Result};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::prefix::PrefixStore;
use url::Url;

use super::kernel::{self, Executor, RESTORE, refusal};
use crate::input::delta::address::Storage;
use crate::input::local::LocalFile;
use crate::input::source::Input;

pub struct Location {
    storage: Storage,
    /// Of the table's folder.
    root: Url,
    /// The whole disk or bucket.
    store: Arc<dyn ObjectStore>,
    /// The same, as the kernel reads it.
    handler: Arc<dyn StorageHandler>,
}

impl Location {
    pub fn new(folder: &str, storage: Storage) -> Result<Self> {
        let store: Arc<dyn ObjectStore> = match &storage {
            Storage::Disk => Arc::new(LocalFileSystem::new()),
            Storage::S3(bucket, _) => bucket.store.clone(),
        };
        let root = match &storage {
            Storage::Disk => Path::new(folder).canonicalize().ok().and_then(|path| Url::from_directory_path(path).ok()),
            Storage::S3(bucket, key) => url_in_bucket(&bucket.name, key),
        };
        let root = root.ok_or_else(unusable_path)?;
        let handler = kernel::engine(Arc::clone(&store))?.storage_handler();
        Ok(Self { storage, root, store, handler })
    }

    /// An engine that sees only the table's folder. The kernel would misread a `%` in the path above the log.
    pub fn log_engine(&self) -> Result<DefaultEngine<Executor>> {
        kernel::engine(Arc::new(PrefixStore::new(Arc::clone(&self.store), key_of(&self.root)?)))
    }

    /// The same for every way of writing a path of the log.
    pub fn key_of_file(&self, path: &str) -> Result<Key> {
        key_of(&self.url_of(path)?)
    }

    /// Resolves a path of the log. A shallow clone has absolute ones, which lead into another table.
    fn url_of(&self, path: &str) -> Result<Url> {
        let url = self.root.join(path).map_err(|_| unusable_path())?;
        self.check_reach(&url).map(|()| url)
    }

    fn check_reach(&self, url: &Url) -> Result<()> {
        let (scheme, host) = (url.scheme(), url.host_str().unwrap_or_default());
        let is_in_reach = match &self.storage {
            Storage::Disk => scheme == "file" && host.is_empty(),
            Storage::S3(bucket, _) => matches!(scheme, "s3" | "s3a" | "s3n") && host == bucket.name,
        };
        if is_in_reach {
            return Ok(());
        }
        Err(refusal(format!(
            "it has files in {scheme}://{host}, and only those on the disk or in the bucket of its log are read; if it \
             is a shallow clone, make a deep one"
        )))
    }

    /// `None` if there is no such file.
    pub fn find(&self, path: &str) -> Result<Option<Box<dyn Input>>> {
        let url = self.url_of(path)?;
        if let Storage::S3(bucket, _) = &self.storage {
            return Ok(bucket.find(key_of(&url)?)?.map(|object| Box::new(object) as Box<dyn Input>));
        }
        let path = url.to_file_path().map_err(|()| unusable_path())?;
        if path.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Ok(None);
        }
        Ok(Some(Box::new(LocalFile::find(path)?)))
    }

    /// The numbers of a file's deleted rows, in rising order. They stay packed in memory.
    pub fn deleted_rows(&self, vector: &DeletionVectorDescriptor) -> Result<Box<dyn Iterator<Item = u64>>> {
        if let Some(url) = kernel::call(|| vector.absolute_path(&self.root))? {
            self.check_reach(&url)?;
        }
        let rows = kernel::call(|| vector.read(Arc::clone(&self.handler), &self.root))?;
        if i64::try_from(rows.len()) != Ok(vector.cardinality) {
            let (found, logged) = (rows.len(), vector.cardinality);
            return Err(refusal(format!("its deletion vector has {found} rows, and the log says {logged}; {RESTORE}")));
        }
        Ok(Box::new(rows.into_iter()))
    }
}

fn url_in_bucket(bucket: &str, key: &str) -> Option<Url> {
    let mut url = Url::parse(&format!("s3://{bucket}/")).ok()?;
    url.path_segments_mut().ok()?.pop_if_empty().extend(key.split_terminator('/')).push("");
    Some(url)
}

fn key_of(url: &Url) -> Result<Key> {
    Key::from_url_path(url.path()).map_err(|_| unusable_path())
}

fn unusable_path() -> Error {
    Error::new(Code::NoInput, "its path, or one in its log, is not valid in a URL; move it, or rewrite its files")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_comes_back_from_its_url_as_it_was() {
        for folder in ["", "t/", "a b/5%20#?é/"] {
            let url = url_in_bucket("lake", folder).unwrap().join("z=n%252Fa/p.parquet").unwrap();
            assert_eq!(key_of(&url).unwrap().to_string(), format!("{folder}z=n%2Fa/p.parquet"));
        }
    }
}

//! Calls into `delta_kernel`, and what may be said of their failures.

use std::num::NonZero;
use std::sync::Arc;

use delta_kernel::parquet::errors::ParquetError;
use delta_kernel::{Engine, KernelError, KernelResult, Snapshot, SnapshotRef};
use delta_kernel_default_engine::executor::TaskExecutor;
use delta_kernel_default_engine::{DefaultEngine, DefaultEngineBuilder};
use futures::TryFutureExt;
use futures::future::BoxFuture;
use lastword_core::error::{Code, Error, Result};
use lastword_core::panics::unless_it_panics;
use object_store::ObjectStore;
use tokio::runtime::{EnterGuard, Runtime};

use crate::input::s3::client;

/// How many files of the log are open at once.
const OPEN_FILES: NonZero<usize> = NonZero::new(16).unwrap();

pub const RESTORE: &str = "restore the table or copy it again, or name an earlier version as PATH@vN";

/// Runs the kernel's work on the calling thread, so that a panic over a damaged file can be caught there. Only its
/// connections live on the runtime of the S3 client. So it may be called from anywhere, also from another runtime.
pub struct Executor(&'static Runtime);

impl TaskExecutor for Executor {
    type Guard<'a> = EnterGuard<'a>;

    fn block_on<T>(&self, task: T) -> T::Output
    where
        T: Future + Send + 'static,
        T::Output: Send + 'static,
    {
        let _entered = self.0.enter();
        client::block_on(task)
    }

    fn spawn<F>(&self, task: F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.0.spawn(task);
    }

    fn spawn_blocking<T, R>(&self, task: T) -> BoxFuture<'_, KernelResult<R>>
    where
        T: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        Box::pin(self.0.spawn_blocking(task).map_err(KernelError::join_failure))
    }

    fn enter(&self) -> EnterGuard<'_> {
        self.0.enter()
    }
}

pub fn engine(store: Arc<dyn ObjectStore>) -> Result<DefaultEngine<Executor>> {
    let executor = Arc::new(Executor(client::runtime().map_err(Error::internal)?));
    Ok(DefaultEngineBuilder::new(store).with_buffer_size(OPEN_FILES).with_task_executor(executor).build())
}

/// A version of the table that lies at the top of the engine's store. `None` asks for the newest.
pub fn snapshot(engine: &dyn Engine, version: Option<u64>) -> Result<SnapshotRef> {
    // Under this scheme the kernel sorts each listing, and so does not rely on the order of any store.
    let newest = Snapshot::builder_for("file:///");
    let builder = match version {
        Some(version) => newest.at_version(version),
        None => newest,
    };
    call(|| builder.build(engine))
}

/// Runs some of the kernel's work.
pub fn call<T>(work: impl FnOnce() -> KernelResult<T>) -> Result<T> {
    unless_it_panics(work).ok_or_else(damaged_log)?.map_err(|error| explain(&error))
}

pub fn refusal(cause: impl Into<String>) -> Error {
    Error::new(Code::BadFile, cause)
}

pub fn damaged_log() -> Error {
    refusal(format!("a file in its _delta_log is damaged or truncated; {RESTORE}"))
}

fn missing_file(path: &str) -> Error {
    if path.contains("_delta_log/") {
        return refusal(format!("{path} is missing; {RESTORE}"));
    }
    refusal(format!("{path} is missing, perhaps since a VACUUM; name a later version"))
}

fn storage_failure(failure: &object_store::Error) -> Error {
    match failure {
        object_store::Error::NotFound { path, .. } => missing_file(path),
        _ => client::failure(failure),
    }
}

/// Only some of the kernel's messages are shown. Others quote the log, whose statistics hold values of rows.
fn explain(error: &KernelError) -> Error {
    use KernelError::*;
    match error.without_backtrace() {
        ObjectStore(failure) => storage_failure(failure),
        Parquet(ParquetError::External(cause)) => {
            cause.downcast_ref::<object_store::Error>().map_or_else(damaged_log, storage_failure)
        }
        EmptyLog => Error::new(Code::NoInput, "its _delta_log has no such version; check the path and the version"),
        MissingVersion(version) => refusal(format!(
            "its _delta_log lacks version {version}; name a version that the log still has as PATH@vN, or copy the \
             table again"
        )),
        MaxCatalogVersion(_) => refusal(
            "it has the feature catalogManaged, so only its catalog knows its versions; export it as plain Parquet",
        ),
        Unsupported(cause) | InvalidProtocol(cause) => {
            refusal(format!("{cause}; drop that feature from the table, or export the table as plain Parquet"))
        }
        FileNotFound(path) => missing_file(path),
        cause @ (Generic(_)
        | Schema(_)
        | MalformedJson(_)
        | DeletionVector(_)
        | InvalidCheckpoint(_)
        | InvalidLogPath(_)
        | InvalidLogSegment(_)
        | InvalidColumnMappingMode(_)
        | LogTailVersionsNotContiguous { .. }
        | MissingMetadata
        | MissingProtocol
        | MissingMetadataAndProtocol) => refusal(format!("{}; {RESTORE}", cause.to_string().trim_end_matches('.'))),
        _ => damaged_log(),
    }
}

//! Blocking calls to Kafka, kept off the runtime.

use lastword_core::error::{Code, Error, Result};
use tokio::sync::oneshot;

/// Runs blocking work on a thread of its own, which, unlike one of tokio's, cannot hold up the process's exit.
pub async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, answer) = oneshot::channel();
    let runtime = tokio::runtime::Handle::current();
    let spawned = std::thread::Builder::new().name("stream".into()).spawn(move || {
        let _within_runtime = runtime.enter();
        // Nobody listens if the caller has given up.
        let _ = sender.send(work());
    });
    spawned.map_err(|error| Error::new(Code::Internal, format!("cannot start a thread: {error}")).caused_by(error))?;
    answer.await.map_err(|_| Error::new(Code::Internal, "a consumer's thread ended early"))?
}

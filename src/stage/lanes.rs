//! Work on several spans of the ring at a time.

use futures::{Stream, StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

use super::Slices;
use crate::error::Result;

pub const LANES: usize = 4;

/// Runs `work` for each span on a task of its own, and yields the spans as they finish.
/// Dropping the stream stops the work.
pub fn across<T, F>(spans: Vec<Slices>, work: impl Fn(Slices) -> F) -> impl Stream<Item = Result<(Slices, T)>>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let start = move |span: Slices| {
        let task = AbortOnDropHandle::new(tokio::spawn(work(span.clone())));
        async move { Ok((span, task.await??)) }
    };
    stream::iter(spans).map(start).buffer_unordered(LANES)
}

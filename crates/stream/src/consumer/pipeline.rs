//! Runs writes concurrently, but returns their results in the order in which they were started.

use std::collections::VecDeque;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use tokio::task::AbortHandle;

use lastword_core::error::{Code, Error, Result};

/// Hands futures to tokio from a thread that blocks. Dropping it cancels them, and their results are never seen.
pub struct Pipeline<T> {
    depth: usize,
    running: VecDeque<(AbortHandle, Receiver<Result<T>>)>,
}

impl<T: Send + 'static> Pipeline<T> {
    pub fn new(depth: usize) -> Self {
        Self { depth, running: VecDeque::new() }
    }

    pub fn has_room(&self) -> bool {
        self.running.len() < self.depth
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn start(&mut self, work: impl Future<Output = Result<T>> + Send + 'static) {
        let (sender, result) = crossbeam_channel::bounded(1);
        let task = tokio::spawn(async move {
            let result = work.await;
            sender.send(result).is_ok()
        });
        self.running.push_back((task.abort_handle(), result));
    }

    /// The result of the oldest work, if it ends within `wait`. An error cancels all the work behind it.
    pub fn next(&mut self, wait: Duration) -> Result<Option<T>> {
        let Some((_, result)) = self.running.front() else { return Ok(None) };
        let result = match result.recv_timeout(wait) {
            Ok(result) => result,
            Err(RecvTimeoutError::Timeout) => return Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(Error::new(Code::Internal, "a write ended without an answer")),
        };
        self.running.pop_front();
        result.map(Some).inspect_err(|_| *self = Self::new(self.depth))
    }
}

impl<T> Drop for Pipeline<T> {
    fn drop(&mut self) {
        self.running.iter().for_each(|(task, _)| task.abort());
    }
}

#[cfg(test)]
mod tests {
    use tokio::runtime::Runtime;
    use tokio::sync::oneshot;

    use super::*;

    const LONG: Duration = Duration::from_secs(30);

    #[test]
    fn finished_work_waits_behind_unfinished_work() {
        let runtime = Runtime::new().unwrap();
        let _within = runtime.enter();
        let ((release, released), (second_ran, has_run)) = (oneshot::channel(), oneshot::channel());
        let mut pipeline = Pipeline::new(2);
        pipeline.start(async { Ok(released.await.unwrap()) });
        pipeline.start(async { Ok(second_ran.send(()).map_or(0, |()| 2)) });
        has_run.blocking_recv().unwrap();
        assert_eq!((pipeline.next(Duration::from_millis(20)), pipeline.has_room()), (Ok(None), false));
        release.send(1).unwrap();
        assert_eq!([pipeline.next(LONG), pipeline.next(LONG)], [Ok(Some(1)), Ok(Some(2))]);
    }

    #[test]
    fn a_failure_cancels_and_hides_what_follows_it() {
        let runtime = Runtime::new().unwrap();
        let _within = runtime.enter();
        let (alive, cancelled) = oneshot::channel::<()>();
        let mut pipeline = Pipeline::new(3);
        pipeline.start(async { Err(Error::new(Code::Internal, "no")) });
        pipeline.start(async { Ok(2) });
        pipeline.start(async {
            let _alive = alive;
            std::future::pending().await
        });
        assert_eq!([pipeline.next(LONG), pipeline.next(LONG)], [Err(Error::new(Code::Internal, "no")), Ok(None)]);
        assert!(cancelled.blocking_recv().is_err());
    }
}

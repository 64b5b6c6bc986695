//! A connection that fails when its client does not take a reply.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

/// How long a client may keep a reply waiting.
#[derive(Clone, Copy)]
pub struct Patience {
    /// Without taking any of it.
    pub pause: Duration,
    /// In all.
    pub whole: Duration,
}

pub struct Impatient<S> {
    stream: S,
    patience: Patience,
    /// There is none, and so no timer, unless the reply at hand has had to wait.
    wait: Option<Wait>,
}

struct Wait {
    began: Instant,
    timer: Pin<Box<Sleep>>,
}

impl<S> Impatient<S> {
    pub fn new(stream: S, patience: Patience) -> Self {
        Self { stream, patience, wait: None }
    }

    /// Passes on the outcome of a write, unless it has waited for too long.
    fn watch(&mut self, context: &mut Context<'_>, write: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        let Patience { pause, whole } = self.patience;
        if write.is_pending() {
            let wait = self.wait.get_or_insert_with(|| Wait { began: Instant::now(), timer: Box::pin(sleep(pause)) });
            return wait.timer.as_mut().poll(context).map(|()| Err(io::ErrorKind::TimedOut.into()));
        }
        if let Some(wait) = &mut self.wait {
            wait.timer.as_mut().reset((Instant::now() + pause).min(wait.began + whole));
        }
        write
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Impatient<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Impatient<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.watch(context, write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write_vectored(context, parts);
        self.watch(context, write)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    /// The server flushes when it has written all that it has.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.wait = None;
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    const SHORT: Duration = Duration::from_millis(20);
    const LONG: Duration = Duration::from_secs(60);

    /// Sends a reply to a client that takes a byte each millisecond, and stops after `taken` of them.
    async fn send(length: usize, taken: usize, patience: Patience) -> Result<(), io::ErrorKind> {
        let (server, mut client) = duplex(1);
        let _reading = tokio::spawn(async move {
            for _ in 0..taken {
                sleep(Duration::from_millis(1)).await;
                let _ = client.read_u8().await;
            }
            sleep(LONG).await;
            drop(client);
        });
        Impatient::new(server, patience).write_all(&vec![0; length]).await.map_err(|error| error.kind())
    }

    #[tokio::test]
    async fn a_client_may_be_slow_but_may_neither_stop_nor_take_for_ever() {
        assert_eq!(send(50, 50, Patience { pause: LONG, whole: LONG }).await, Ok(()));
        assert_eq!(send(50, 5, Patience { pause: SHORT, whole: 2 * LONG }).await, Err(io::ErrorKind::TimedOut));
        assert_eq!(send(5_000, 5_000, Patience { pause: LONG, whole: SHORT }).await, Err(io::ErrorKind::TimedOut));
    }
}

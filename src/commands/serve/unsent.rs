//! Counts a large reply against `--max-requests` until it is sent.

use axum::body::{self, Body, Bytes, HttpBody};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use lastword_core::error::Error;
use tokio::sync::OwnedSemaphorePermit;

use super::problem::Problem;
use super::server::{ServerState, take_permit};

/// A reply of up to this size does not count, as the limit on connections bounds those well enough.
const SMALL_REPLY: u64 = 64 << 10;

/// A reply's body, which the connection drops once it has written the last byte, or has ended.
struct Unsent {
    body: Bytes,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

/// Keeps the permit for as long as a large reply takes memory.
pub async fn hold_until_sent(response: Response, permit: OwnedSemaphorePermit) -> Response {
    if is_small(&response) {
        return response;
    }
    let (head, body) = response.into_parts();
    // Every reply is built whole, so this neither waits nor copies.
    match body::to_bytes(body, usize::MAX).await {
        Ok(body) => Response::from_parts(head, Body::from(Bytes::from_owner(Unsent { body, _permit: permit }))),
        Err(error) => Problem::from(Error::internal(error)).into_response(),
    }
}

/// Refuses a large page, status or other document while too many of them are unsent.
pub async fn limit_documents(State(server): ServerState, response: Response) -> Response {
    if is_small(&response) {
        return response;
    }
    match take_permit(&server.document_permits) {
        Ok(permit) => hold_until_sent(response, permit).await,
        Err(busy) => busy.into_response(),
    }
}

fn is_small(response: &Response) -> bool {
    response.body().size_hint().lower() <= SMALL_REPLY
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::sync::Semaphore;

    use super::*;

    #[tokio::test]
    async fn only_a_large_reply_keeps_its_permit_and_until_its_last_byte_is_gone() {
        for (length, free) in [(SMALL_REPLY as usize, 1), (SMALL_REPLY as usize + 1, 0)] {
            let permits = Arc::new(Semaphore::new(1));
            let response = hold_until_sent(vec![7_u8; length].into_response(), take_permit(&permits).unwrap()).await;
            let mut unsent = body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
            assert_eq!(unsent.split_to(length - 1), vec![7_u8; length - 1]);
            assert_eq!(permits.available_permits(), free);
            drop(unsent);
            assert_eq!(permits.available_permits(), 1);
        }
    }
}

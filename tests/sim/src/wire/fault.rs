//! Scripted misbehaviour.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use axum::{
    body::{Body, to_bytes},
    extract::Request,
    http::header::{CONTENT_LENGTH, RETRY_AFTER},
    response::Response,
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::{Call, Kind, Service};

#[derive(Clone)]
pub enum Effect {
    /// Answers with this status and the source's own kind of error body.
    Status(u16),
    /// Answers 429, with this many seconds in `Retry-After`.
    Throttle(u32),
    /// Sends the headers and half of the body, then closes the connection.
    Cut,
    /// Answers only once the wire is healed.
    Stall,
    /// Answers as usual, this much later.
    Delay(Duration),
    /// Sends the body with no `Content-Length`.
    Unsized,
    /// Replaces, in the body, every occurrence of each pair's first text with its second.
    Replace(Vec<(String, String)>),
    /// Runs this first, and then answers as usual: a change to the source in the middle of a run.
    Before(Arc<dyn Fn() + Send + Sync>),
}

/// An effect, and the requests that meet it.
pub struct Fault {
    kind: Kind,
    effect: Effect,
    subject: Option<String>,
    spare: usize,
    times: usize,
}

impl Fault {
    /// Strikes every request of this kind, until it is narrowed.
    pub fn new(kind: Kind, effect: Effect) -> Fault {
        Fault { kind, effect, subject: None, spare: 0, times: usize::MAX }
    }

    /// Only requests with this [`Exchange::subject`](super::Exchange::subject).
    pub fn about(self, subject: impl Into<String>) -> Fault {
        Fault { subject: Some(subject.into()), ..self }
    }

    /// Lets this many matching requests pass first.
    pub fn after(self, spare: usize) -> Fault {
        Fault { spare, ..self }
    }

    pub fn times(self, times: usize) -> Fault {
        Fault { times, ..self }
    }

    pub(super) fn strike(&mut self, call: &Call) -> Option<Effect> {
        if call.kind != self.kind || self.subject.as_ref().is_some_and(|subject| *subject != call.subject) {
            return None;
        }
        if self.spare > 0 {
            self.spare -= 1;
            return None;
        }
        self.times = self.times.checked_sub(1)?;
        Some(self.effect.clone())
    }
}

impl Effect {
    pub(super) async fn apply(
        self,
        service: &impl Service,
        request: Request,
        healed: &mut watch::Receiver<()>,
    ) -> Response {
        match self {
            Effect::Status(status) => service.refusal(status),
            Effect::Throttle(seconds) => {
                let mut response = service.refusal(429);
                response.headers_mut().insert(RETRY_AFTER, seconds.into());
                response
            }
            Effect::Stall => {
                healed.changed().await.expect("the wire outlives its requests");
                service.answer(request).await
            }
            Effect::Delay(delay) => {
                tokio::time::sleep(delay).await;
                service.answer(request).await
            }
            Effect::Before(action) => {
                action();
                service.answer(request).await
            }
            Effect::Cut => reshape(service.answer(request).await, |bytes| (Some(bytes.len()), cut(bytes))).await,
            Effect::Unsized => {
                let chunked = |bytes| Body::from_stream(stream::iter([Ok::<_, Infallible>(bytes)]));
                reshape(service.answer(request).await, |bytes| (None, chunked(bytes))).await
            }
            Effect::Replace(pairs) => {
                let replace = |bytes: Bytes| {
                    let text = String::from_utf8_lossy(&bytes).into_owned();
                    let text = pairs.iter().fold(text, |text, (from, to)| text.replace(from, to));
                    (Some(text.len()), Body::from(text))
                };
                reshape(service.answer(request).await, replace).await
            }
        }
    }
}

/// Swaps a response's declared length and body for those that `change` makes of its bytes.
async fn reshape(response: Response, change: impl FnOnce(Bytes) -> (Option<usize>, Body)) -> Response {
    let (mut head, body) = response.into_parts();
    let (length, body) = change(to_bytes(body, usize::MAX).await.expect("the source sends whole bodies"));
    match length {
        Some(length) => head.headers.insert(CONTENT_LENGTH, length.into()),
        None => head.headers.remove(CONTENT_LENGTH),
    };
    Response::from_parts(head, body)
}

fn cut(bytes: Bytes) -> Body {
    let broken = stream::once(async {
        // The server flushes the first half only while the body has nothing ready.
        tokio::task::yield_now().await;
        Err(io::Error::from(io::ErrorKind::ConnectionReset))
    });
    Body::from_stream(stream::iter([Ok(bytes.slice(..bytes.len() / 2))]).chain(broken))
}

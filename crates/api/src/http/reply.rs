//! A handler's answer.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Response, StatusCode};
use hyper::body::{Frame, SizeHint};
use serde::Serialize;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::View;
use super::connections::{Busy, Connection};
use super::permit::Permit;

/// For a client to read a long list. Until then it keeps an old snapshot alive.
const STREAM_TIMEOUT: Duration = Duration::from_secs(120);

const JSON: &str = "application/json";

pub struct Reply(pub(super) Response<Body>);

pub enum Body {
    Whole(Option<Bytes>),
    /// `None` marks the end. Without it the connection is cut, so that no client takes a part for the whole.
    Chunks(mpsc::Receiver<Option<Bytes>>),
    Lines {
        lines: mpsc::Receiver<Bytes>,
        connection: Option<Busy>,
    },
}

/// Bytes that count against their project until they have been written to the socket.
struct Charged {
    bytes: Bytes,
    _permit: Arc<Permit>,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn charged(bytes: Bytes, permit: Arc<Permit>) -> Bytes {
    Bytes::from_owner(Charged { bytes, _permit: permit })
}

impl Reply {
    pub fn ok(body: &impl Serialize) -> Self {
        Self::json(serde_json::to_vec(body).expect("a reply is JSON"))
    }

    pub fn json(body: Vec<u8>) -> Self {
        Self::typed(JSON, Body::Whole(Some(body.into())))
    }

    /// One JSON document. Each chunk after the first is made in a turn of its own, once the client is ready for it.
    pub fn streamed(
        view: &View,
        first: Vec<u8>,
        mut rest: impl Iterator<Item = Vec<u8>> + Send + 'static,
    ) -> Self {
        let ((sender, chunks), permit) = (mpsc::channel(1), view.permit.clone());
        tokio::spawn(timeout(STREAM_TIMEOUT, async move {
            let (mut first, mut is_whole) = (Some(first), false);
            while !is_whole && let Ok(room) = sender.reserve().await {
                let chunk = if first.is_some() { first.take() } else { permit.in_turn(|| rest.next()).await };
                is_whole = chunk.is_none();
                room.send(chunk.map(|chunk| charged(chunk.into(), permit.clone())));
            }
        }));
        Self::typed(JSON, Body::Chunks(chunks))
    }

    /// One JSON document on each line.
    pub fn lines(lines: mpsc::Receiver<Bytes>) -> Self {
        Self::typed("application/x-ndjson", Body::Lines { lines, connection: None })
    }

    /// Text that is part of the binary.
    pub fn fixed(content_type: &'static str, text: &'static str) -> Self {
        Self::typed(content_type, Body::Whole(Some(text.into())))
    }

    pub fn no_content() -> Self {
        Self(Response::new(Body::Whole(None))).with_status(StatusCode::NO_CONTENT)
    }

    pub fn created(self) -> Self {
        self.with_status(StatusCode::CREATED)
    }

    pub fn with_status(mut self, status: StatusCode) -> Self {
        *self.0.status_mut() = status;
        self
    }

    pub fn with_header(mut self, name: HeaderName, value: &'static str) -> Self {
        self.0.headers_mut().insert(name, HeaderValue::from_static(value));
        self
    }

    /// Keeps the request in progress until its answer has left. Lines have no end, and only keep their connection.
    pub(super) fn charged_to(mut self, permit: Arc<Permit>, own: &Arc<Connection>) -> Self {
        match self.0.body_mut() {
            Body::Whole(bytes) => *bytes = bytes.take().map(|bytes| charged(bytes, permit)),
            Body::Lines { connection, .. } => drop(connection.replace(own.busy())),
            Body::Chunks(_) => {}
        }
        self
    }

    fn typed(content_type: &'static str, body: Body) -> Self {
        let mut response = Response::new(body);
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self(response)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let next = match self.get_mut() {
            Self::Whole(bytes) => bytes.take().map(Ok),
            Self::Chunks(chunks) => {
                ready!(chunks.poll_recv(cx)).ok_or(io::ErrorKind::TimedOut.into()).transpose()
            }
            Self::Lines { lines, .. } => ready!(lines.poll_recv(cx)).map(Ok),
        };
        Poll::Ready(next.map(|bytes| bytes.map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(None))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Self::Chunks(_) | Self::Lines { .. } => SizeHint::default(),
        }
    }
}

//! A handler's answer.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Response, StatusCode};
use hyper::body::{Frame, SizeHint};
use serde::Serialize;
use tokio::sync::mpsc;

const JSON: &str = "application/json";

pub struct Reply(pub(super) Response<Body>);

pub enum Body {
    Whole(Option<Bytes>),
    Chunks(mpsc::Receiver<Bytes>),
}

impl Reply {
    pub fn ok(body: &impl Serialize) -> Self {
        Self::json(serde_json::to_vec(body).expect("a reply is JSON"))
    }

    pub fn json(body: Vec<u8>) -> Self {
        Self::typed(JSON, Body::Whole(Some(body.into())))
    }

    /// One JSON document, in pieces.
    pub fn streamed(chunks: mpsc::Receiver<Bytes>) -> Self {
        Self::typed(JSON, Body::Chunks(chunks))
    }

    /// One JSON document on each line.
    pub fn lines(chunks: mpsc::Receiver<Bytes>) -> Self {
        Self::typed("application/x-ndjson", Body::Chunks(chunks))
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

    fn typed(content_type: &'static str, body: Body) -> Self {
        let mut response = Response::new(body);
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self(response)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next = match self.get_mut() {
            Self::Whole(bytes) => Poll::Ready(bytes.take()),
            Self::Chunks(chunks) => chunks.poll_recv(cx),
        };
        next.map(|bytes| bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(None))
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Self::Chunks(_) => SizeHint::default(),
        }
    }
}

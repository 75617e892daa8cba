//! What servers say to each other: frames of a JSON header and a body of text, each after its length.
//!
//! Only equal versions talk, so this can change at any release.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::log::Entry;
use crate::{Error, Failure};

const MAX_FRAME_BYTES: u32 = 256 << 20;

/// How long both ends wait for the last answers after [`LeaderMessage::TermEnded`].
pub const HANDOVER_TIMEOUT: Duration = Duration::from_secs(10);

/// The header of a follower's frame, whose body is a command. They count up from 0 on each connection.
pub type RequestId = u64;

/// The header of a leader's frame.
#[derive(Serialize, Deserialize)]
pub enum LeaderMessage<Output, Refusal> {
    /// The body is its changes. It comes just before the answers of its batch.
    Commit(Entry),
    Answer(RequestId, Answer<Output, Refusal>),
    /// The leader runs no command from this one on, even if it was sent. Earlier ones still get their answers.
    TermEnded {
        first_unread: RequestId,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Answer<Output, Refusal> {
    /// `later_changes` counts those that other commands made after it, in the commit of this revision.
    Done {
        output: Output,
        revision: u64,
        later_changes: usize,
    },
    Refused(Refusal),
    NotStored(String),
    InDoubt(String),
    Overloaded,
    Crashed,
    /// It had no effect, and the follower should run it itself.
    Declined,
}

impl<Output, Refusal> From<Failure<Refusal>> for Answer<Output, Refusal> {
    fn from(failure: Failure<Refusal>) -> Self {
        match failure {
            Failure::NotStored(cause) if matches!(*cause, Error::Overtaken | Error::Closed) => Self::Declined,
            Failure::NotStored(cause) => Self::NotStored(cause.to_string()),
            Failure::InDoubt(cause) => Self::InDoubt(cause.to_string()),
            Failure::Refused(refusal) => Self::Refused(refusal),
            Failure::Overloaded => Self::Overloaded,
            Failure::Crashed => Self::Crashed,
        }
    }
}

pub fn encode(header: &impl Serialize, body: &str) -> io::Result<Arc<[u8]>> {
    let header = serde_json::to_vec(header)?;
    let length = |part: &[u8]| u32::try_from(part.len()).map(u32::to_be_bytes).map_err(io::Error::other);
    Ok([&length(&header)?[..], &header, &length(body.as_bytes())?, body.as_bytes()].concat().into())
}

pub async fn read<H: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<(H, String)> {
    let header = serde_json::from_str(&read_part(stream).await?)?;
    Ok((header, read_part(stream).await?))
}

async fn read_part(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let length = stream.read_u32().await?;
    if length > MAX_FRAME_BYTES {
        return Err(io::Error::other(format!("a frame of {length} bytes is too long")));
    }
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes).await?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

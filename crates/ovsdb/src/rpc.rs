//! JSON-RPC 1.0 over a byte stream. A task of its own keeps the connection alive while its owner is busy.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::remote::Stream;
use crate::{Error, Result};

const READ_SIZE: usize = 64 * 1024;

/// A reply, or a notification if it has a `method`.
#[derive(Debug, Deserialize)]
pub(crate) struct Message {
    pub id: Option<serde_json::Value>,
    pub method: Option<String>,
    pub params: Option<Box<RawValue>>,
    pub result: Option<Box<RawValue>>,
    pub error: Option<serde_json::Value>,
}

pub(crate) struct Connection {
    outgoing: UnboundedSender<Vec<u8>>,
    incoming: UnboundedReceiver<Result<Message>>,
    last_id: u64,
    /// Dropping this ends it.
    _task: JoinSet<()>,
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>, probe_interval: Duration) -> Self {
        let (outgoing, to_write) = unbounded_channel();
        let (received, incoming) = unbounded_channel();
        let echoes = outgoing.clone();
        let task = async move {
            let (reader, writer) = tokio::io::split(stream);
            let ended = tokio::select! {
                ended = read(reader, probe_interval, &received, &echoes) => ended,
                ended = write(writer, to_write) => ended,
            };
            if let Err(error) = ended {
                let _ = received.send(Err(error));
            }
        };
        Self { outgoing, incoming, last_id: 0, _task: JoinSet::from_iter([task]) }
    }

    /// Returns the id that the reply will carry. A broken connection shows in [`Self::receive`].
    pub fn request(&mut self, method: &str, params: impl Serialize) -> Result<u64> {
        #[derive(Serialize)]
        struct Request<'a, Params> {
            id: u64,
            method: &'a str,
            params: Params,
        }
        self.last_id += 1;
        let _ = self.outgoing.send(serde_json::to_vec(&Request { id: self.last_id, method, params })?);
        Ok(self.last_id)
    }

    /// Safe to cancel.
    pub async fn receive(&mut self) -> Result<Message> {
        self.incoming.recv().await.unwrap_or_else(|| Err(closed()))
    }

    pub fn try_receive(&mut self) -> Result<Option<Message>> {
        self.incoming.try_recv().ok().transpose()
    }
}

fn closed() -> Error {
    Error::Disconnected("the server closed the connection".into())
}

async fn write(mut stream: impl AsyncWrite + Unpin, mut messages: UnboundedReceiver<Vec<u8>>) -> Result<()> {
    while let Some(message) = messages.recv().await {
        stream.write_all(&message).await?;
        stream.flush().await?;
    }
    Ok(())
}

async fn read(
    mut stream: impl AsyncRead + Unpin,
    probe_interval: Duration,
    received: &UnboundedSender<Result<Message>>,
    outgoing: &UnboundedSender<Vec<u8>>,
) -> Result<()> {
    let mut splitter = Splitter::default();
    let mut chunk = vec![0; READ_SIZE];
    let mut probed = false;
    loop {
        let Ok(count) = timeout(probe_interval, stream.read(&mut chunk)).await else {
            if std::mem::replace(&mut probed, true) {
                return Err(Error::Disconnected(format!("no answer to an echo within {probe_interval:?}")));
            }
            let _ = outgoing.send(br#"{"id":"probe","method":"echo","params":[]}"#.into());
            continue;
        };
        let bytes = Some(&chunk[..count?]).filter(|bytes| !bytes.is_empty()).ok_or_else(closed)?;
        probed = false;
        for text in splitter.feed(bytes) {
            let message: Message = serde_json::from_slice(&text)?;
            if message.method.as_deref() == Some("echo") {
                let reply = serde_json::json!({"id": message.id, "result": message.params, "error": null});
                let _ = outgoing.send(reply.to_string().into());
            } else {
                let _ = received.send(Ok(message));
            }
        }
    }
}

/// Finds where each message ends. The stream has no delimiter, and parsing a long message anew after each
/// read would take quadratic time.
#[derive(Default)]
struct Splitter {
    unfinished: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Splitter {
    fn feed(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut messages = Vec::new();
        let mut start = 0;
        for (position, &byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' => self.depth += 1,
                b'}' if self.depth > 1 => self.depth -= 1,
                b'}' => {
                    self.depth = 0;
                    self.unfinished.extend_from_slice(&bytes[start..=position]);
                    messages.push(std::mem::take(&mut self.unfinished));
                    start = position + 1;
                }
                _ => {}
            }
        }
        self.unfinished.extend_from_slice(&bytes[start..]);
        messages
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_however_the_stream_is_cut() {
        let messages = [r#"{"a":"}\"{\\","b":{}}"#, r#" {"c":[{}]}"#];
        for size in 1..40 {
            let mut splitter = Splitter::default();
            let stream = messages.concat();
            let found: Vec<_> =
                stream.as_bytes().chunks(size).flat_map(|chunk| splitter.feed(chunk)).collect();
            assert_eq!(found, messages.map(str::as_bytes));
        }
    }
}

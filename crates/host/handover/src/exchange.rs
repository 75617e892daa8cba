//! What the two agents say to each other, over one TCP connection.
//!
//! ```text
//! request   port id (16) | nonce (12) | tag over the port id and the topic (16)
//! answer    nonce (12) | sealed text | tag over that and the request (16)
//! ```
//!
//! The text is frames, each after its length (4), or connections in postcard's format. The frames are a guest's, and go to its tap past every firewall. So both are sealed with ChaCha20-Poly1305,
//! under a secret that the server made for this migration.

use std::time::Duration;

use baryon_model::{PortId, Uuid};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};

use crate::connections::Connections;

/// For each step of an exchange. Frames that come later than this are of no use.
pub const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(2);
/// Above the most frames, and the most connections.
pub const MAX_ANSWER_BYTES: u64 = 16 << 20;

const ID_LEN: usize = 16;
const TAG_LEN: usize = 16;

pub struct Key(LessSafeKey);

pub type Request = [u8; ID_LEN + NONCE_LEN + TAG_LEN];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Topic {
    Frames,
    Connections,
}

impl Topic {
    /// Other projects' connections can make a host slow to list its guest's.
    pub fn timeout(self) -> Duration {
        if self == Self::Frames { EXCHANGE_TIMEOUT } else { EXCHANGE_TIMEOUT * 10 }
    }

    /// Release 0.1 knows of frames alone, and takes any other request for forged.
    fn context(self, id: &[u8]) -> Vec<u8> {
        [id, if self == Self::Frames { b"" } else { b"connections" }].concat()
    }
}

impl Key {
    pub fn new(secret: Uuid) -> Self {
        let key = UnboundKey::new(&CHACHA20_POLY1305, digest(&SHA256, secret.as_bytes()).as_ref());
        Self(LessSafeKey::new(key.expect("a digest is as long as a key")))
    }

    pub fn request(&self, port: PortId, topic: Topic) -> Request {
        let id = port.0.into_bytes();
        [&id[..], &self.seal(&topic.context(&id), Vec::new())]
            .concat()
            .try_into()
            .expect("an id, a nonce and a tag")
    }

    /// Absent if the request was not made with this key.
    pub fn topic_of(&self, request: &Request) -> Option<Topic> {
        let (id, sealed) = request.split_at(ID_LEN);
        [Topic::Frames, Topic::Connections]
            .into_iter()
            .find(|it| self.open(&it.context(id), &mut sealed.to_vec()).is_some())
    }

    pub fn answer_with_connections(&self, request: &Request, connections: &Connections) -> Option<Vec<u8>> {
        postcard::to_stdvec(connections).ok().map(|text| self.seal(request, text))
    }

    pub fn connections_in(&self, request: &Request, answer: &mut [u8]) -> Option<Connections> {
        postcard::from_bytes(self.open(request, answer)?).ok()
    }

    pub fn answer_with_frames<'a>(
        &self,
        request: &Request,
        frames: impl Iterator<Item = &'a [u8]>,
    ) -> Vec<u8> {
        let mut text = Vec::new();
        for frame in frames {
            text.extend_from_slice(&(frame.len() as u32).to_be_bytes());
            text.extend_from_slice(frame);
        }
        self.seal(request, text)
    }

    /// Absent unless it is the whole answer to this very request.
    pub fn frames_in<'a>(&self, request: &Request, answer: &'a mut [u8]) -> Option<Vec<&'a [u8]>> {
        let (mut text, mut frames) = (self.open(request, answer)?, Vec::new());
        while let Some((length, rest)) = text.split_first_chunk() {
            let (frame, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
            frames.push(frame);
            text = rest;
        }
        Some(frames)
    }

    fn seal(&self, context: &[u8], mut text: Vec<u8>) -> Vec<u8> {
        let nonce: [u8; NONCE_LEN] =
            generate(&SystemRandom::new()).expect("the kernel's randomness").expose();
        let unique = Nonce::assume_unique_for_key(nonce);
        let sealed = self.0.seal_in_place_append_tag(unique, Aad::from(context), &mut text);
        sealed.expect("a backlog is far below the cipher's limit");
        [&nonce[..], &text].concat()
    }

    fn open<'a>(&self, context: &[u8], sealed: &'a mut [u8]) -> Option<&'a [u8]> {
        let (nonce, text) = sealed.split_first_chunk_mut()?;
        Some(self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), text).ok()?)
    }
}

pub fn port_of(request: &Request) -> PortId {
    Uuid::from_bytes(std::array::from_fn(|at| request[at])).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_answer_to_this_request_under_this_secret_is_read() {
        let (key, other, port) = (Key::new(Uuid::max()), Key::new(Uuid::nil()), PortId(Uuid::from_u128(7)));
        let request = key.request(port, Topic::Frames);
        assert_eq!(
            (port_of(&request), key.topic_of(&request), other.topic_of(&request)),
            (port, Some(Topic::Frames), None)
        );
        assert_eq!(key.topic_of(&key.request(port, Topic::Connections)), Some(Topic::Connections));

        let frames: [&[u8]; 2] = [b"first", b"second"];
        let answer = key.answer_with_frames(&request, frames.into_iter());
        assert_eq!(key.frames_in(&request, &mut answer.clone()).unwrap(), frames);
        assert!(key.frames_in(&key.request(port, Topic::Frames), &mut answer.clone()).is_none());
        assert!(other.frames_in(&request, &mut answer.clone()).is_none());
        assert!((0..answer.len()).all(|cut| key.frames_in(&request, &mut answer[..cut].to_vec()).is_none()));
    }
}

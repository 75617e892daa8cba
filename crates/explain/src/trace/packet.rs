//! What is sent.

use std::fmt;
use std::net::SocketAddr;

use baryon_model::{IpVersion, Protocol, Transport};

use super::Question;

/// Stands for whichever the sender's kernel picks.
const SOURCE_PORT: u16 = 49152;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Probe {
    Ping,
    /// With the destination's port.
    Transport(Transport, u16),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Packet {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    /// Absent for a ping.
    pub transport: Option<Transport>,
    pub is_reply: bool,
}

impl Packet {
    pub fn request(question: &Question) -> Self {
        let (transport, port) = match question.probe {
            Probe::Ping => (None, 0),
            Probe::Transport(transport, port) => (Some(transport), port),
        };
        let (source, destination) =
            ((question.source, SOURCE_PORT).into(), (question.destination, port).into());
        Self { source, destination, transport, is_reply: false }
    }

    pub fn reply(self) -> Self {
        Self { source: self.destination, destination: self.source, is_reply: true, ..self }
    }

    pub fn version(self) -> IpVersion {
        IpVersion::of(self.source.ip())
    }

    pub fn is_of(self, protocol: Protocol) -> bool {
        match (protocol, self.transport) {
            (Protocol::Any, _) => true,
            (Protocol::Icmp { r#type, code }, None) => {
                r#type.is_none_or(|it| it == self.echo_type()) && code.is_none_or(|it| it == 0)
            }
            (Protocol::Number { number, ports }, Some(transport)) => {
                let port = self.destination.port();
                number == transport.number() && ports.is_none_or(|it| (it.first..=it.last).contains(&port))
            }
            _ => false,
        }
    }

    fn echo_type(self) -> u8 {
        match (self.version(), self.is_reply) {
            (IpVersion::V4, false) => 8,
            (IpVersion::V4, true) => 0,
            (IpVersion::V6, false) => 128,
            (IpVersion::V6, true) => 129,
        }
    }
}

impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (source, destination) = (self.source, self.destination);
        match (self.transport, self.is_reply) {
            (None, _) => write!(f, "ping {} > {}", source.ip(), destination.ip()),
            (Some(transport), false) => write!(f, "{transport} {} > {destination}", source.ip()),
            (Some(transport), true) => write!(f, "{transport} {source} > {}", destination.ip()),
        }
    }
}

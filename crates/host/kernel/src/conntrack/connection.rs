//! What another host needs to carry a tracked connection on.

use serde::{Deserialize, Serialize};

use super::flow::{Direction, Flow, HEADER};
use crate::attribute::{Attributes, attribute, nested};

// From linux/netfilter/nfnetlink_conntrack.h and nf_conntrack_common.h.
const STATUS: u16 = 3;
const PROTOCOL_STATE: u16 = 4;
const TIMEOUT: u16 = 7;
const MARK: u16 = 8;
const LABELS: u16 = 22;
const TCP: u16 = 1;
const SCTP: u16 = 3;
const STATE: u16 = 1;
/// Of each direction.
const TCP_FLAGS: [u16; 2] = [4, 5];
const SCTP_TAGS: [u16; 2] = [2, 3];
const BE_LIBERAL: u8 = 8;
const SEEN_REPLY: u32 = 2;
const ASSURED: u32 = 4;
const CONFIRMED: u32 = 8;

/// Agents of different releases exchange these, in a form that depends on the order of the fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub flow: Flow,
    /// The seconds for which it is remembered without a packet.
    pub timeout: u32,
    status: u32,
    state: Option<State>,
    /// OVN keeps its verdicts in these two.
    mark: u32,
    labels: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum State {
    Tcp(u8),
    /// With the verification tag of each direction.
    Sctp(u8, [[u8; 4]; 2]),
}

impl Connection {
    pub fn is_answered(&self) -> bool {
        self.status & SEEN_REPLY != 0
    }

    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let attributes = Attributes::after(HEADER, body);
        let number = |kind| attributes.array(kind).map_or(0, u32::from_be_bytes);
        let [tcp, sctp] = [TCP, SCTP].map(|protocol| attributes.nested(PROTOCOL_STATE).nested(protocol));
        let tags = SCTP_TAGS.map(|direction| sctp.array(direction).unwrap_or_default());
        Some(Self {
            flow: Flow::parse(body)?,
            timeout: number(TIMEOUT),
            status: number(STATUS) & (SEEN_REPLY | ASSURED),
            state: tcp.u8(STATE).map(State::Tcp).or(sctp.u8(STATE).map(|state| State::Sctp(state, tags))),
            mark: number(MARK),
            labels: attributes.bytes(LABELS).unwrap_or_default().into(),
        })
    }

    pub(super) fn creation(&self) -> Vec<u8> {
        let labels = if self.labels.is_empty() { Vec::new() } else { attribute(LABELS, &self.labels) };
        [self.flow.creation(), self.details(self.status), labels].concat()
    }

    /// The kernel refuses to take a flag of the status back.
    pub(super) fn update_of(&self, old: &Self) -> Vec<u8> {
        [self.flow.name(Direction::Original), self.details(self.status | old.status)].concat()
    }

    fn details(&self, status: u32) -> Vec<u8> {
        let numbers = [(STATUS, status | CONFIRMED), (TIMEOUT, self.timeout), (MARK, self.mark)];
        let numbers = numbers.map(|(kind, number)| attribute(kind, &number.to_be_bytes())).concat();
        [numbers, self.state.map(State::encode).unwrap_or_default()].concat()
    }
}

impl State {
    fn encode(self) -> Vec<u8> {
        let (protocol, state, more) = match self {
            // Its sequence numbers have moved on unseen, and the kernel would take its segments for forged.
            Self::Tcp(state) => {
                (TCP, state, TCP_FLAGS.map(|direction| attribute(direction, &[BE_LIBERAL; 2])))
            }
            Self::Sctp(state, tags) => {
                (SCTP, state, [0, 1].map(|side| attribute(SCTP_TAGS[side], &tags[side])))
            }
        };
        nested(PROTOCOL_STATE, &nested(protocol, &[attribute(STATE, &[state]), more.concat()].concat()))
    }
}

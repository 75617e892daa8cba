//! DNS at the service address: a network's own names, and a relay for all others.

mod records;
mod relay;
mod transport;

pub use transport::{PORT, Transport};

use std::io;

use baryon_config::Dhcp;
use baryon_protocol::host::Wiring;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord};
use tokio::net::TcpStream;

use self::relay::Relay;
use self::transport::{HEADER, read_message, write_message};
use crate::client::Client;

/// Short, because an address goes to another port as soon as its own is deleted.
const TTL_SECONDS: u32 = 5;

pub struct Resolver(Relay);

/// What a query calls for.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Answer(Vec<u8>),
    Relay,
    Ignore,
}

impl Resolver {
    pub fn new(settings: &Dhcp) -> Self {
        Self(Relay::new(settings))
    }

    pub async fn resolve(&self, client: &Client, query: &[u8], transport: Transport) -> Option<Vec<u8>> {
        let answer = match classify(client, query) {
            Verdict::Ignore => return None,
            Verdict::Answer(answer) => answer,
            Verdict::Relay => match self.0.ask(query, transport).await {
                Ok(answer) => answer,
                Err(code) => serialize(&empty_reply(query, code))?,
            },
        };
        match transport {
            // Nothing here sends fragments. The guest asks again over TCP.
            Transport::Udp(room) if answer.len() > room.min(accepted_size(query)) => {
                let mut reply = empty_reply(query, RCODE::NoError);
                reply.set_flags(PacketFlag::TRUNCATION);
                serialize(&reply)
            }
            _ => Some(answer),
        }
    }

    pub async fn serve(&self, client: &Client, mut stream: TcpStream) -> io::Result<()> {
        while let Some(answer) = self.resolve(client, &read_message(&mut stream).await?, Transport::Tcp).await
        {
            write_message(&mut stream, &answer).await?;
        }
        Ok(())
    }
}

pub fn classify(client: &Client, query: &[u8]) -> Verdict {
    const REPLY: u8 = 0x80;
    const OPCODE: u8 = 0x78;
    let Some(header) = query.first_chunk::<HEADER>().filter(|header| header[2] & REPLY == 0) else {
        return Verdict::Ignore;
    };
    let mut reply = empty_reply(query, RCODE::NoError);
    // A resolver may trust this host with updates and zone transfers. That trust is not for guests.
    let plain = header[2] & OPCODE == 0 && header[4..6] == [0, 1];
    match reply.questions.first().cloned() {
        _ if !plain => *reply.rcode_mut() = RCODE::Refused,
        Some(question) if matches!(question.qtype, QTYPE::AXFR | QTYPE::IXFR) => {
            *reply.rcode_mut() = RCODE::Refused
        }
        Some(question) => match records::look_up(client, &question.qname.to_string().to_lowercase()) {
            None => return Verdict::Relay,
            Some(records) => {
                reply.set_flags(PacketFlag::AUTHORITATIVE_ANSWER);
                // OVN keeps the guests' names to itself, and passes on a question for a type that one lacks.
                let may_exist = client.port.wiring == Wiring::Ovn && question.qname.get_labels().len() == 2;
                if records.is_empty() && !may_exist {
                    *reply.rcode_mut() = RCODE::NameError;
                }
                let record = |data: RData<'static>| {
                    ResourceRecord::new(question.qname.clone(), CLASS::IN, TTL_SECONDS, data)
                };
                let asked_for = records.into_iter().map(record).filter(|it| it.match_qtype(question.qtype));
                reply.answers.extend(asked_for);
            }
        },
        // A type of record that is too new for the parser.
        None => return Verdict::Relay,
    }
    serialize(&reply).map_or(Verdict::Ignore, Verdict::Answer)
}

/// A reply that repeats the question, if that can be read. `query` holds at least a header.
fn empty_reply(query: &[u8], code: RCODE) -> Packet<'static> {
    let mut reply = Packet::new_reply(u16::from_be_bytes([query[0], query[1]]));
    reply.set_flags(PacketFlag::RECURSION_AVAILABLE);
    *reply.rcode_mut() = code;
    // With the counts of all else at zero, the parser never looks past one question.
    let question = [&query[..4], &[0, 1, 0, 0, 0, 0, 0, 0], &query[HEADER..]].concat();
    if let Ok(query) = Packet::parse(&question) {
        if query.has_flags(PacketFlag::RECURSION_DESIRED) {
            reply.set_flags(PacketFlag::RECURSION_DESIRED);
        }
        reply.questions = query.questions.into_iter().map(|question| question.into_owned()).collect();
    }
    reply
}

/// A query with no additional record has no EDNS, and so the classic limit.
fn accepted_size(query: &[u8]) -> usize {
    if query[10..HEADER] == [0, 0] { 512 } else { usize::MAX }
}

fn serialize(reply: &Packet) -> Option<Vec<u8>> {
    reply.build_bytes_vec_compressed().ok()
}

//! Follows a packet and its reply through the records, as the back ends would pass them.
//!
//! A walk goes from [place](Place) to place. Whatever the caller may not see is treated as if it did not exist, so
//! no verdict depends on another project's records.

mod filter;
mod network;
mod packet;
mod port;
mod router;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use baryon_config::ServerSettings;
use baryon_model::{
    FloatingIp, Kind, Network, NetworkId, Port, PortId, Provider, Record, Router, SecurityGroup, Snapshot,
    Uuid, words,
};
use packet::Packet;
pub use packet::Probe;
use serde::{Deserialize, Serialize};

/// Each router takes three places.
const MAX_PLACES: usize = 50;

/// What the caller may read.
pub trait Sight {
    fn port(&self, port: &Port) -> bool;
    fn router(&self, router: &Router) -> bool;
    fn network(&self, network: &Network) -> bool;
    fn floating_ip(&self, floating: &FloatingIp) -> bool;
    fn group(&self, group: &SecurityGroup) -> bool;
    /// Whether an address that it sees no port for has none.
    fn all_ports_on(&self, network: &Network) -> bool;
}

pub struct Question<'a> {
    /// Absent for a sender outside the cloud.
    pub sender: Option<&'a Port>,
    pub source: IpAddr,
    pub destination: IpAddr,
    /// The port that `destination` is meant to reach. Another network may use the same address.
    pub receiver: Option<&'a Port>,
    pub probe: Probe,
}

words!(Verdict {
    Delivered = "delivered",
    /// Passed on to the outside, or to something that the caller may not see, with nothing in its reply's way.
    Left = "left",
    Dropped = "dropped",
});

#[derive(Debug, Serialize, Deserialize)]
pub struct Trace {
    pub verdict: Verdict,
    /// The sender's address as the receiver sees it, if the request gets there.
    pub seen_as: Option<IpAddr>,
    pub request: Vec<Step>,
    pub reply: Vec<Step>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    /// A kind of record, or `outside`.
    pub kind: String,
    pub id: Option<Uuid>,
    pub text: String,
    pub stops: bool,
    pub advice: Option<String>,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    Sending(&'a Port),
    /// `from` is absent for what comes from beyond the cloud.
    Crossing {
        network: NetworkId,
        from: Option<&'a Port>,
        next_hop: IpAddr,
    },
    Entering(&'a Router, &'a Port),
    Leaving(&'a Router),
    Ended(End<'a>),
}

#[derive(Clone, Copy)]
enum End<'a> {
    Guest(&'a Port),
    Router(&'a Router),
    /// Out of the cloud or out of sight, by this network and last of all through this port.
    Beyond(NetworkId, &'a Port),
    /// There is no reply to follow.
    Unknown,
}

/// The last step says why.
struct Stopped;

type Next<'a> = Result<Place<'a>, Stopped>;

struct Walk<'a> {
    cloud: &'a Snapshot,
    settings: &'a ServerSettings,
    absent: &'a [Provider],
    sight: &'a dyn Sight,
    sender: Option<&'a Port>,
    packet: Packet,
    steps: Vec<Step>,
    /// The ports whose stateful groups have passed the request.
    tracking: Vec<PortId>,
    /// Whether a group that the caller may not read was taken to allow it.
    has_assumed: bool,
    /// The request as each router got it, and as that passed it on.
    translations: Vec<(&'a Router, Packet, Packet)>,
}

/// `absent` are the providers whose drivers are known to be away.
pub fn trace(
    cloud: &Snapshot,
    settings: &ServerSettings,
    absent: &[Provider],
    sight: &dyn Sight,
    question: &Question,
) -> Trace {
    let packet = Packet::request(question);
    let mut walk = Walk {
        cloud,
        settings,
        absent,
        sight,
        sender: question.sender,
        packet,
        steps: Vec::new(),
        tracking: Vec::new(),
        has_assumed: false,
        translations: Vec::new(),
    };
    let arrival = walk.request(question);
    let (request, seen_as) =
        (std::mem::take(&mut walk.steps), arrival.is_ok().then(|| walk.packet.source.ip()));
    let verdict = arrival.and_then(|end| walk.reply(question, end)).unwrap_or(Verdict::Dropped);
    Trace { verdict, seen_as, request, reply: walk.steps }
}

impl<'a> Walk<'a> {
    fn request(&mut self, question: &Question<'a>) -> Result<End<'a>, Stopped> {
        let start = match question.sender {
            Some(port) => Place::Sending(port),
            None => self.come_in(question.receiver)?,
        };
        match (self.follow(start)?, question.receiver) {
            (End::Guest(reached), Some(meant))
                if reached.network != meant.network && self.is_for(reached) =>
            {
                let text =
                    format!("That is not {}, which has the address on another network.", crate::label(meant));
                Err(self.stop(reached, text, "Give the receiver a floating IP, and send to that."))
            }

            (End::Beyond(by, _), Some(meant)) if self.is_plain(by) && !self.is_exposed(meant.network) => {
                let text = format!("No router on the way leads to {}.", crate::label(meant));
                Err(self.stop(
                    meant,
                    text,
                    "Add its subnet or a route to the last router, or send to a floating IP.",
                ))
            }
            (end, _) => Ok(end),
        }
    }

    fn reply(&mut self, question: &Question<'a>, arrival: End<'a>) -> Result<Verdict, Stopped> {
        let is_final = match arrival {
            End::Guest(port) => self.is_for(port),
            End::Router(_) => true,
            End::Beyond(..) | End::Unknown => false,
        };
        self.packet = self.packet.reply();
        let start = match arrival {
            End::Guest(port) => Place::Sending(port),
            End::Router(router) => Place::Leaving(router),
            End::Beyond(network, through) => self.come_back(network, through),
            End::Unknown => return Ok(Verdict::Left),
        };
        let is_home = match (self.follow(start)?, question.sender) {
            (End::Guest(reached), Some(sender)) => reached.id == sender.id,
            (End::Beyond(..), None) => true,
            (End::Beyond(by, _), _) if !self.is_plain(by) => return Ok(Verdict::Left),
            (End::Unknown, _) => return Ok(Verdict::Left),
            _ => false,
        };
        if !is_home || self.packet != Packet::request(question).reply() {
            let text = format!(
                "The reply, now {}, does not come back the way that the sender expects.",
                self.packet
            );
            return Err(self.stop_outside(
                text,
                "Send to a floating IP, or route the reply back the way that the request came.",
            ));
        }
        Ok(if is_final && !self.has_assumed { Verdict::Delivered } else { Verdict::Left })
    }

    fn follow(&mut self, mut place: Place<'a>) -> Result<End<'a>, Stopped> {
        for _ in 0..MAX_PLACES {
            place = match place {
                Place::Sending(port) => self.send(port)?,
                Place::Crossing { network, from, next_hop } => self.cross(network, from, next_hop)?,
                Place::Entering(router, port) => self.enter(router, port)?,
                Place::Leaving(router) => self.leave(router, None, self.packet)?,
                Place::Ended(end) => return Ok(end),
            };
        }
        Err(self.stop_outside("It goes round in a loop.", "Remove one of the routes above."))
    }

    fn note(&mut self, about: Option<(Kind, Uuid)>, text: impl Into<String>) -> &mut Step {
        let (kind, id) = about.map_or(("outside", None), |(kind, id)| (kind.as_str(), Some(id)));
        self.steps.push_mut(Step { kind: kind.into(), id, text: text.into(), stops: false, advice: None })
    }

    fn pass<R: Record>(&mut self, record: &R, text: impl Into<String>) -> &mut Step {
        self.note(Some((R::KIND, record.id().into())), text)
    }

    fn stop(&mut self, record: &impl Record, text: impl Into<String>, advice: impl Into<String>) -> Stopped {
        self.pass(record, text).stop(advice)
    }

    fn stop_outside(&mut self, text: impl Into<String>, advice: &str) -> Stopped {
        self.note(None, text).stop(advice)
    }
}

impl Step {
    fn stop(&mut self, advice: impl Into<String>) -> Stopped {
        (self.stops, self.advice) = (true, Some(advice.into()));
        Stopped
    }
}

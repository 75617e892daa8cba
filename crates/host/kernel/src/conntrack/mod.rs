//! The kernel's table of connections.

mod connection;
mod flow;

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};

use rtnetlink::packet_core::{NLM_F_CREATE, NLM_F_EXCL};

pub use self::connection::Connection;
use self::flow::{Direction, HEADER, ZONE};
pub use self::flow::{Flow, Tuple};
use crate::attribute::attribute;
use crate::error::{Context, Result};
use crate::netlink::{Events, Socket, gone, is_absent};

// From linux/netfilter/nfnetlink_conntrack.h.
const NEW: u16 = 0x100;
const GET: u16 = 0x101;
const DELETE: u16 = 0x102;

/// It stays with the namespace that it was opened in.
pub struct Table(Socket);

impl Table {
    pub fn open() -> Result<Self> {
        Socket::netfilter().map(Self)
    }

    /// The kernel walks the connections of all namespaces for this.
    pub fn list(&self) -> Result<Vec<Connection>> {
        self.dump(&[])
    }

    /// At least those of a zone. A kernel before 6.8 lists all.
    pub fn list_zone(&self, zone: u16) -> Result<Vec<Connection>> {
        self.dump(&attribute(ZONE, &zone.to_be_bytes()))
    }

    fn dump(&self, filter: &[u8]) -> Result<Vec<Connection>> {
        let bodies = self.0.dump_raw(GET, &[&[0; HEADER], filter].concat()).to(|| "list connections")?;
        Ok(bodies.iter().filter_map(|body| Connection::parse(body)).collect())
    }

    /// Returns false, and changes nothing, if a connection here has one of its tuples.
    pub fn add(&self, connection: &Connection) -> Result<bool> {
        match self.0.request_raw(NEW, &connection.creation(), NLM_F_CREATE | NLM_F_EXCL) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            added => added.map(|_| true).to(|| "add a connection"),
        }
    }

    /// Updates the connection, or adds it in place of any with its tuples. Returns whether it is new.
    ///
    /// The kernel no longer checks its TCP sequence numbers.
    pub fn put(&self, connection: &Connection) -> Result<bool> {
        let flow = connection.flow;
        if let Some(old) = self.get(&flow).to(|| "look a connection up")?.filter(|old| old.flow == flow) {
            if old.is_answered() && !connection.is_answered() {
                // This host has seen more of it.
                return Ok(false);
            }
            let updated = self.0.request_raw(NEW, &connection.update_of(&old), 0);
            return gone(updated).map(|()| false).to(|| "update a connection");
        }
        if self.add(connection)? {
            return Ok(true);
        }
        [Direction::Original, Direction::Reply].into_iter().try_for_each(|it| self.delete(&flow, it))?;
        self.add(connection)
    }

    /// Its next packet is judged as new.
    pub fn remove(&self, flow: &Flow) -> Result<()> {
        self.delete(flow, Direction::Original)
    }

    fn get(&self, flow: &Flow) -> io::Result<Option<Connection>> {
        match self.0.request_raw(GET, &flow.name(Direction::Original), 0) {
            Err(error) if is_absent(&error) => Ok(None),
            replies => Ok(replies?.first().and_then(|body| Connection::parse(body))),
        }
    }

    fn delete(&self, flow: &Flow, direction: Direction) -> Result<()> {
        gone(self.0.request_raw(DELETE, &flow.name(direction), 0)).to(|| "delete a connection")
    }
}

/// Readable when a connection of its namespace has begun, changed its state or ended. A packet alone is no change.
pub struct Monitor(Events);

pub enum Change {
    Put(Connection),
    Remove(Flow),
}

impl Monitor {
    pub fn open() -> Result<Self> {
        use libc::{NFNLGRP_CONNTRACK_DESTROY, NFNLGRP_CONNTRACK_NEW, NFNLGRP_CONNTRACK_UPDATE};
        let groups = [NFNLGRP_CONNTRACK_NEW, NFNLGRP_CONNTRACK_UPDATE, NFNLGRP_CONNTRACK_DESTROY];
        Events::open(libc::NETLINK_NETFILTER, &groups.map(|it| it as u32))
            .map(Self)
            .to(|| "watch connections")
    }

    /// The oldest of those that wait. Absent if the kernel had to drop some.
    pub fn changes(&mut self, max: usize) -> Option<Vec<Change>> {
        let mut changes = Vec::new();
        let is_complete = self.0.take(max, |event, body| {
            changes.extend(match event {
                DELETE => Flow::parse(body).map(Change::Remove),
                _ => Connection::parse(body).map(Change::Put),
            });
        });
        is_complete.then_some(changes)
    }
}

impl AsFd for Monitor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

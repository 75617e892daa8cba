//! nftables, through the `nft` program.

use std::fs::File;
use std::io::{Seek, Write};
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::attribute::Attributes;
use crate::error::{Context, Error, Result};
use crate::netlink::{Events, Socket};

/// Runs a script as one transaction: all of it takes effect at once, or none of it. Returns what it printed.
///
/// Scripts are built from numbers, addresses and ids. A user's text never belongs in one.
pub fn run(script: &str) -> Result<String> {
    let input = || {
        let mut file = File::from(memfd_create("nft", MemfdFlags::CLOEXEC)?);
        file.write_all(without_dotted_tails(script).as_bytes())?;
        file.rewind().map(|()| file)
    };
    let input = input().to(|| "buffer a script for nft")?;
    let output = Command::new("nft").args(["-f", "/dev/stdin"]).stdin(input).output();
    let output = output.to(|| "run nft, from the package nftables")?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    // The first error and the line that it quotes. Later ones mostly follow from it.
    let errors = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<String> =
        errors.lines().take(2).map(|line| line.trim().chars().take(300).collect()).collect();
    let message = if lines.is_empty() { output.status.to_string() } else { lines.join(": ") };
    Err(Error::Program { program: "nft", message })
}

/// An IPv4-mapped address is printed as `::ffff:192.0.2.1`, which nft 1.0 cannot read.
fn without_dotted_tails(script: &str) -> String {
    let mut pieces = script.split("::ffff:");
    let head = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(head, |done, piece| {
        let (tail, rest) =
            piece.split_at(piece.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(piece.len()));
        match tail.parse().map(Ipv4Addr::to_bits) {
            Ok(bits) => done + &format!("::ffff:{:x}:{:x}", bits >> 16, bits & 0xffff) + rest,
            Err(_) => done + "::ffff:" + piece,
        }
    })
}

/// A number that each transaction in this namespace changes, whoever makes it. Asking starts no program.
pub fn generation() -> Result<u32> {
    generation_of(&Socket::open(libc::NETLINK_NETFILTER).to(|| "open a netfilter socket")?)
}

fn generation_of(socket: &Socket) -> Result<u32> {
    let replies = socket.request_raw(GET_GENERATION, &[0; 4], 0).to(|| "ask nftables for its generation")?;
    let id = replies.first().and_then(|body| Attributes::after(4, body).array(GENERATION_ID));
    Ok(id.map_or(0, u32::from_be_bytes))
}

// From linux/netfilter/nf_tables.h.
const GET_GENERATION: u16 = 0xa10;
const GENERATION_ID: u16 = 1;
/// The first attribute of a table, chain, rule, set or element.
const TABLE_NAME: u16 = 1;
const CHANGES: u32 = libc::NFNLGRP_NFTABLES as u32;

/// Notices when somebody else changes the tables of one name. It is readable when there may be news.
pub struct Guard {
    table: &'static str,
    events: Events,
    socket: Socket,
    disturbed: bool,
}

impl Guard {
    pub fn open(table: &'static str) -> Result<Self> {
        let action = || "watch nftables";
        let events = Events::open(libc::NETLINK_NETFILTER, &[CHANGES]).to(action)?;
        Ok(Self {
            table,
            events,
            socket: Socket::open(libc::NETLINK_NETFILTER).to(action)?,
            disturbed: false,
        })
    }

    /// Whether the tables may have been changed by others since the last call.
    pub fn take_disturbed(&mut self) -> bool {
        let complete = self.events.drain(|_, body| {
            self.disturbed |= Attributes::after(4, body).text(TABLE_NAME).as_deref() == Some(self.table);
        });
        std::mem::take(&mut self.disturbed) || !complete
    }

    /// Whether another transaction came while one of ours ran. No event is left to say so.
    pub fn missed_some(&self) -> bool {
        self.disturbed
    }

    /// Runs a script of our own, which is no disturbance.
    pub fn run(&mut self, script: &str) -> Result<()> {
        // Events do not say whose they are until the last, and ours could overflow the socket. So stop
        // listening, and count transactions instead.
        let before = generation_of(&self.socket)?;
        self.events.listen(CHANGES, false).to(|| "pause the watch on nftables")?;
        let outcome = run(script);
        self.events.listen(CHANGES, true).to(|| "resume the watch on nftables")?;
        self.disturbed |= generation_of(&self.socket)?.wrapping_sub(before) > u32::from(outcome.is_ok());
        outcome.map(drop)
    }
}

impl AsFd for Guard {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}

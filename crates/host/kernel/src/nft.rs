//! nftables, through the `nft` program.

use std::fs::File;
use std::io::{Seek, Write};
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use itertools::Itertools;
use rustix::fs::{MemfdFlags, memfd_create};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::attribute::Attributes;
use crate::error::{Context, Error, Result};
use crate::namespace;
use crate::netlink::{Events, Socket};

/// Those that [`run`] has made in the process's own namespace, on any thread.
static OWN_TRANSACTIONS: AtomicU32 = AtomicU32::new(0);

/// Runs a script as one transaction: all of it takes effect at once, or none of it.
///
/// Scripts are built from numbers, addresses and ids. A user's text never belongs in one.
pub fn run(script: &str) -> Result<()> {
    feed(script, &[])?;
    OWN_TRANSACTIONS.fetch_add(namespace::is_initial().into(), SeqCst);
    Ok(())
}

/// Whether the kernel would take a script. Nothing changes.
pub fn check(script: &str) -> Result<()> {
    feed(script, &["--check"])
}

fn feed(script: &str, options: &[&str]) -> Result<()> {
    let input = || {
        let mut file = File::from(memfd_create("nft", MemfdFlags::CLOEXEC)?);
        file.write_all(without_dotted_tails(script).as_bytes())?;
        file.rewind().map(|()| file)
    };
    let input = input().to(|| "buffer a script for nft")?;
    output_of(Command::new("nft").args(options).args(["-f", "/dev/stdin"]).stdin(input)).map(drop)
}

/// An entry of a listing, in nft's JSON.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Object {
    Table {
        family: String,
        name: String,
    },
    Chain {
        name: String,
    },
    Set {
        name: String,
    },
    Map {
        name: String,
    },
    Rule {},
    #[serde(untagged)]
    Other(IgnoredAny),
}

/// For example `list("table inet baryon")`. The elements of sets are left out.
pub fn list(what: &str) -> Result<Vec<Object>> {
    listing(&["--terse", "list", what])
}

/// Deletes the tables whose names `which` picks, in one transaction.
pub fn delete_tables(which: impl Fn(&str) -> bool) -> Result<()> {
    let deletion = |object| match object {
        Object::Table { family, name } if which(&name) => Some(format!("delete table {family} {name}\n")),
        _ => None,
    };
    run(&list("tables")?.into_iter().filter_map(deletion).join(""))
}

/// `chain` is like `inet baryon to_host`. One that does not exist has none.
pub fn count_rules(chain: &str) -> usize {
    let objects = list(&format!("chain {chain}")).unwrap_or_default();
    objects.iter().filter(|object| matches!(object, Object::Rule {})).count()
}

/// `map` is like `inet baryon zones`.
pub fn map_elements<K: DeserializeOwned, V: DeserializeOwned>(map: &str) -> Result<Vec<(K, V)>> {
    #[derive(Deserialize)]
    struct Entry<T> {
        map: Option<Map<T>>,
    }
    #[derive(Deserialize)]
    struct Map<T> {
        elem: Option<Vec<T>>,
    }
    let entries: Vec<Entry<(K, V)>> = listing(&["list map", map])?;
    Ok(entries.into_iter().find_map(|entry| entry.map?.elem).unwrap_or_default())
}

fn listing<T: DeserializeOwned>(arguments: &[&str]) -> Result<Vec<T>> {
    #[derive(Deserialize)]
    struct Listing<T> {
        nftables: Vec<T>,
    }
    let json = output_of(Command::new("nft").arg("--json").args(arguments))?;
    serde_json::from_slice(&json).map(|Listing { nftables }| nftables).to(|| "read nft's JSON")
}

fn output_of(nft: &mut Command) -> Result<Vec<u8>> {
    let output = nft.output().to(|| "run nft, from the package nftables")?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    // The first error and the line that it quotes. Later ones mostly follow from it.
    let errors = String::from_utf8_lossy(&output.stderr);
    let first = errors.lines().take(2).map(|line| format!("{:.300}", line.trim())).join(": ");
    let message = if errors.is_empty() { output.status.to_string() } else { first };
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
    generation_of(&Socket::netfilter()?)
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
pub struct Monitor {
    table: &'static str,
    events: Events,
    socket: Socket,
    disturbed: bool,
    /// How many transactions others had made, if it is paused.
    paused_at: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Disturbance {
    Certain,
    /// Some table changed unobserved. libvirt and the kernel itself change others all the time.
    Possible,
}

impl Monitor {
    pub fn open(table: &'static str) -> Result<Self> {
        let events = Events::open(libc::NETLINK_NETFILTER, &[CHANGES]).to(|| "watch nftables")?;
        Ok(Self { table, events, socket: Socket::netfilter()?, disturbed: false, paused_at: None })
    }

    /// What others may have done to the tables since the last call.
    pub fn take_disturbance(&mut self) -> Option<Disturbance> {
        let mut is_certain = false;
        let complete = self.events.drain(|_, body| {
            is_certain |= Attributes::after(4, body).text(TABLE_NAME).as_deref() == Some(self.table);
        });
        let is_possible = std::mem::take(&mut self.disturbed) || !complete;
        if is_certain { Some(Disturbance::Certain) } else { is_possible.then_some(Disturbance::Possible) }
    }

    /// Whether another transaction came during a pause. No event is left to say so.
    pub fn missed_some(&self) -> bool {
        self.disturbed
    }

    /// For as long as this process changes the tables itself. Events do not say whose they are until the last,
    /// and ours could overflow the socket. So it stops listening, and counts transactions instead.
    pub fn pause(&mut self) -> Result<()> {
        if self.paused_at.is_none() {
            self.paused_at = Some(self.foreign_transactions()?);
            self.events.listen(CHANGES, false).to(|| "pause the watch on nftables")?;
        }
        Ok(())
    }

    /// No script of this process may still be running.
    pub fn resume(&mut self) -> Result<()> {
        if self.paused_at.is_some() {
            self.events.listen(CHANGES, true).to(|| "resume the watch on nftables")?;
            self.disturbed |= self.should_resume();
            self.paused_at = None;
        }
        Ok(())
    }

    /// Whether this pause has had a transaction that is foreign, unless a script that still runs has just made it.
    pub fn should_resume(&self) -> bool {
        let grown_from =
            |before| self.foreign_transactions().map_or(true, |now| now.wrapping_sub(before) as i32 > 0);
        self.paused_at.is_some_and(grown_from)
    }

    fn foreign_transactions(&self) -> Result<u32> {
        Ok(generation_of(&self.socket)?.wrapping_sub(OWN_TRANSACTIONS.load(SeqCst)))
    }
}

impl AsFd for Monitor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}

//! nftables, through the `nft` program.

use std::fs::File;
use std::io::{Seek, Write};
use std::process::Command;

use rustix::fs::{MemfdFlags, memfd_create};

use super::netlink::{Attributes, Socket};
use crate::{Context, Error, Result};

/// Runs a script as one transaction: all of it takes effect at once, or none of it. Returns what it printed.
///
/// Scripts are built from numbers, addresses and ids. A user's text never belongs in one.
pub fn run(script: &str) -> Result<String> {
    let input = || {
        let mut file = File::from(memfd_create("nft", MemfdFlags::CLOEXEC)?);
        file.write_all(script.as_bytes())?;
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

/// A number that each transaction in this namespace changes, whoever makes it. Asking starts no program.
pub fn generation() -> Result<u32> {
    const GET: u16 = (libc::NFNL_SUBSYS_NFTABLES << 8 | libc::NFT_MSG_GETGEN) as u16;
    const ID: u16 = 1;
    let replies =
        Socket::open(libc::NETLINK_NETFILTER).and_then(|socket| socket.request_raw(GET, &[0; 4], 0));
    let replies = replies.to(|| "ask nftables for its generation")?;
    Ok(replies.first().and_then(|body| Attributes::after(4, body).array(ID)).map_or(0, u32::from_be_bytes))
}

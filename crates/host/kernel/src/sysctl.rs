//! Kernel parameters. Keys are paths under `/proc/sys`, since a link's name may hold a dot.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::error::{Context, Result};

/// For example `set("net/ipv4/ip_forward", "1")`.
pub fn set(key: &str, value: &str) -> Result<()> {
    fs::write(Path::new("/proc/sys").join(key), value).to(|| format!("set {key} to {value}"))
}

/// Absent if this kernel has no such parameter.
pub fn get(key: &str) -> Option<String> {
    fs::read_to_string(Path::new("/proc/sys").join(key)).ok().map(|value| value.trim().to_owned())
}

/// Removes the link's IPv6 addresses, link-local included, and keeps it from getting new ones.
pub fn disable_ipv6(link: &str) -> Result<()> {
    match set(&format!("net/ipv6/conf/{link}/disable_ipv6"), "1") {
        // The kernel has no IPv6, or the link's MTU is too small for it.
        Err(error) if error.kind() == Some(ErrorKind::NotFound) => Ok(()),
        done => done,
    }
}

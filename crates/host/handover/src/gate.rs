//! Drops all that is sent to a tap, until its guest has sent a frame.
//!
//! A hypervisor that waits for its guest holds the tap open and reads nothing. Without a gate the queue would
//! fill with frames that the guest has long had at the source, and it would get them again when it resumes.

use baryon_host_kernel::{Error, Result, nft};
use tracing::warn;

const PREFIX: &str = "baryon-arrival";

/// A table of its own, which goes when this drops.
pub struct Gate(String);

impl Gate {
    pub fn shut(tap: &str) -> Result<Self> {
        // A migration that is tried again at once must not have its gate removed by the last try.
        let table = format!("{PREFIX}-{tap}-{:08x}", fastrand::u32(..));
        nft::run(&rules(&table, tap)).map(|()| Self(table))
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

pub fn probe() -> Result<()> {
    // One transaction, so it never takes effect.
    let tried = nft::run(&format!("{}\ndelete table netdev {PREFIX}", rules(PREFIX, "lo")));
    tried
        .map_err(|error| Error::Refused(format!("it needs nftables' egress hook, from Linux 5.16 ({error})")))
}

/// Those that an earlier agent left. Nobody would remove one whose guest never came.
pub fn remove_all() {
    for object in nft::list("tables netdev").unwrap_or_default() {
        if let nft::Object::Table { name, .. } = object
            && name.starts_with(PREFIX)
        {
            remove(&name);
        }
    }
}

fn remove(table: &str) {
    if let Err(error) = nft::run(&format!("add table netdev {table}\ndelete table netdev {table}")) {
        warn!("cannot remove the table {table}: {error}");
    }
}

fn rules(table: &str, tap: &str) -> String {
    format!(
        "table netdev {table} {{
            set spoken {{ type iface_index; flags dynamic; size 1; }}
            chain from_guest {{ type filter hook ingress device \"{tap}\" priority -500; add @spoken {{ meta iif }}; }}
            chain to_guest {{ type filter hook egress device \"{tap}\" priority -500; meta oif != @spoken drop; }}
        }}"
    )
}

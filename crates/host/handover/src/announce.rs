//! Tells bridges and switches where an arrived guest's subports are. Its hypervisor announces only the parent.

use baryon_host_kernel::{Kernel, PacketSocket, Result};
use baryon_model::{Mac, PortId};
use tracing::warn;

pub fn announce(kernel: &Kernel, subports: &[(PortId, Mac)]) {
    if !subports.is_empty() {
        try_announce(kernel, subports).unwrap_or_else(|error| warn!("cannot announce a subport: {error}"));
    }
}

/// No frame can be made to come from the guest, so each bridge is told, and its uplinks get what it would pass on.
fn try_announce(kernel: &Kernel, subports: &[(PortId, Mac)]) -> Result<()> {
    let (links, socket, mut outcome) = (kernel.links()?, PacketSocket::open()?, Ok(()));
    for &(port, mac) in subports {
        let name = port.tap_name();
        let Some(own) = links.iter().find(|it| it.name == name && it.controller.is_some()) else { continue };
        outcome = outcome.and(kernel.teach_bridge(own, mac));
        for uplink in links.iter().filter(|it| it.controller == own.controller && !it.name.starts_with("tap"))
        {
            outcome = outcome.and(socket.send(uplink, &rarp(mac)));
        }
    }
    outcome
}

/// A request for its own address, as QEMU sends it.
fn rarp(Mac(mac): Mac) -> Vec<u8> {
    let header = [0x80, 0x35, 0, 1, 8, 0, 6, 4, 0, 3];
    [&Mac::BROADCAST.0[..], &mac, &header, &mac, &[0; 4], &mac, &[0; 22]].concat()
}

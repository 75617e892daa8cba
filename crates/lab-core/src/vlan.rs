//! A guest's VLAN interface, for kernels that have none.

use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use baryon_host_kernel::{Direction, Sniffer, disable_checksum_offload};
use derive_more::Deref;
use rustix::event::{PollFd, PollFlags, poll};

use crate::{Guest, LinuxBridge, Machine, Resource};

/// A machine of its own, whose frames a thread carries through another's `eth0` with a tag.
#[derive(Deref)]
pub struct VlanGuest {
    #[deref]
    guest: Guest,
    /// The thread ends when this closes.
    _stop: UnixStream,
}

impl VlanGuest {
    /// Its `eth0` has the port's MAC, and no address yet.
    pub fn inside(carrier: &Machine, tag: u16, port: &Resource) -> Self {
        let machine = carrier.sibling(&format!("{}-{tag}-{}", carrier.name(), &port.id()[..4]));
        let guest = Guest::new(machine, carrier, port.clone(), 1400, Arc::new(LinuxBridge));
        guest.enter(|| disable_checksum_offload("eth0")).expect("checksums in software");
        // The carrier's own stack has no part in it.
        carrier.ip(&format!("link set {} arp off", port.tap_name()));
        carrier.sysctl(&format!("ipv6/conf/{}/disable_ipv6", port.tap_name()), "1");
        let [outer, inner] = ["eth0", &port.tap_name()].map(|link| {
            let index = carrier.link_index(link).expect("a link");
            carrier.enter(|| Sniffer::open(index, Direction::In)).expect("a packet socket")
        });
        let (stop, stopped) = UnixStream::pair().expect("a socket pair");
        thread::spawn(move || relay(outer, inner, tag, &stopped));
        Self { guest, _stop: stop }
    }
}

fn relay(mut outer: Sniffer, mut inner: Sniffer, vlan: u16, stopped: &UnixStream) {
    let tag = (0x8100_0000 | u32::from(vlan)).to_be_bytes();
    loop {
        let mut sources = [stopped.as_fd(), outer.as_fd(), inner.as_fd()]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let _ = poll(&mut sources, None);
        if !sources[0].revents().is_empty() {
            return;
        }
        outer.drain(|frame| drop(frame.without_tag(tag).map(|plain| inner.send(&plain))));
        inner.drain(|frame| drop(frame.with_tag(tag).map(|tagged| outer.send(&tagged))));
    }
}

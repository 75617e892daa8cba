//! Sending whole Ethernet frames.

use socket2::{Domain, SockAddr, SockAddrStorage, Socket, Type};

use crate::error::{Context, Result};
use crate::link::Link;

/// Sends on any link of the namespace that it was opened in, and receives nothing.
pub struct PacketSocket(Socket);

impl PacketSocket {
    pub fn open() -> Result<Self> {
        Socket::new(Domain::PACKET, Type::RAW, None).map(Self).to(|| "open a packet socket")
    }

    pub fn send(&self, link: &Link, frame: &[u8]) -> Result<()> {
        let sent = self.0.send_to(frame, &link_address(link.index, 0));
        sent.map(drop).to(|| format!("send a frame on {}", link.name))
    }
}

pub fn link_address(link: u32, protocol: u16) -> SockAddr {
    let mut storage = SockAddrStorage::zeroed();
    // SAFETY: `sockaddr_ll` is a socket address, valid when zeroed, and the length given is its own.
    unsafe {
        let address = storage.view_as::<libc::sockaddr_ll>();
        address.sll_family = libc::AF_PACKET as u16;
        address.sll_protocol = protocol.to_be();
        address.sll_ifindex = link as i32;
        SockAddr::new(storage, size_of::<libc::sockaddr_ll>() as u32)
    }
}

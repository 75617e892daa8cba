//! Sending whole Ethernet frames.

use socket2::{Domain, SockAddr, SockAddrStorage, Socket, Type};

use super::Link;
use crate::{Context, Result};

/// Sends on any link of the namespace that it was opened in, and receives nothing.
pub struct PacketSocket(Socket);

impl PacketSocket {
    pub fn open() -> Result<Self> {
        Socket::new(Domain::PACKET, Type::RAW, None).map(Self).to(|| "open a packet socket")
    }

    pub fn send(&self, link: &Link, frame: &[u8]) -> Result<()> {
        let mut storage = SockAddrStorage::zeroed();
        // SAFETY: `sockaddr_ll` is a socket address, valid when zeroed, and the length given is its own.
        let address = unsafe {
            let address = storage.view_as::<libc::sockaddr_ll>();
            address.sll_family = libc::AF_PACKET as u16;
            address.sll_ifindex = link.index as i32;
            SockAddr::new(storage, size_of::<libc::sockaddr_ll>() as u32)
        };
        self.0.send_to(frame, &address).map(drop).to(|| format!("send a frame on {}", link.name))
    }
}

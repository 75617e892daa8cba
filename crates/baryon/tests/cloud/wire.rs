//! Raw Ethernet frames, to forge and to capture.

use std::io::Read;
use std::time::{Duration, Instant};

use baryon_lab::{Machine, WAIT_TIMEOUT};
use socket2::{Domain, Socket, Type};

use crate::frames::tagged;

/// A packet socket on one link. It queues every frame, in or out, from the moment it is opened.
///
/// The kernel strips a VLAN tag before a packet socket sees the frame: to see tags, run `tcpdump -e`.
pub struct Wire {
    socket: Socket,
    /// For all that it sends.
    pub vlan: Option<u16>,
}

impl Wire {
    pub fn on(machine: &Machine, link: &str) -> Self {
        let index =
            machine.link_index(link).unwrap_or_else(|| panic!("{} has no link {link}", machine.name()));
        machine.enter(|| {
            let address = baryon_host_kernel::link_address(index, libc::ETH_P_ALL as u16);
            let socket = Socket::new(Domain::PACKET, Type::RAW, None).expect("a packet socket");
            socket.set_recv_buffer_size(4 << 20).expect("a buffer");
            socket.bind(&address).expect("a packet socket on the link");
            Self { socket, vlan: None }
        })
    }

    pub fn send(&self, frame: &[u8]) {
        let frame = self.vlan.into_iter().fold(frame.into(), |frame, vlan| tagged(vlan, frame));
        self.socket.send(&frame).expect("a sent frame");
    }

    /// The first frame that is `wanted`, if one comes in time. Those before it are dropped.
    pub fn find(&self, within: Duration, mut wanted: impl FnMut(&[u8]) -> bool) -> Option<Vec<u8>> {
        let deadline = Instant::now() + within;
        let mut buffer = vec![0; 1 << 16];
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            self.socket.set_read_timeout(Some(left.max(Duration::from_millis(1)))).expect("a timeout");
            match (&self.socket).read(&mut buffer) {
                Ok(length) if wanted(&buffer[..length]) => return Some(buffer[..length].to_vec()),
                _ if left.is_zero() => return None,
                _ => {}
            }
        }
    }

    /// Waits for a frame that must come.
    #[track_caller]
    pub fn expect(&self, what: &str, wanted: impl FnMut(&[u8]) -> bool) -> Vec<u8> {
        self.find(WAIT_TIMEOUT, wanted).unwrap_or_else(|| panic!("never saw {what}"))
    }

    /// The frames that are queued now.
    pub fn drain(&self) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.find(Duration::ZERO, |_| true)).collect()
    }
}

//! Counting and copying the frames that pass a link.

use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::time::Duration;

use baryon_model::Mac;
use rtnetlink::LinkUnspec;
use rtnetlink::packet_route::RouteNetlinkMessage::GetLink;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::{Domain, SockFilter, Socket, Type};

use crate::attribute::{Attributes, u32_at};
use crate::error::{Context, Result};
use crate::ioctl::checked;
use crate::netlink::{Kernel, is_absent};
use crate::packet::link_address;

/// A link's frames so far. A tap counts one as sent only when its hypervisor reads it.
#[derive(Debug, Clone, Copy)]
pub struct Counters {
    pub index: u32,
    pub received: u64,
    pub sent: u64,
    /// Of those that were to be sent.
    pub dropped: u64,
}

impl Kernel {
    pub fn counters(&self, link: &str) -> Result<Option<Counters>> {
        let replies = match self.socket.request(&GetLink(LinkUnspec::new_with_name(link).build()), 0) {
            Err(error) if is_absent(&error) => return Ok(None),
            replies => replies.to(|| format!("read the counters of {link}"))?,
        };
        Ok(replies.first().and_then(|body| {
            let (all, _) = Attributes::after(16, body).bytes(libc::IFLA_STATS64)?.as_chunks();
            // Their places in `struct rtnl_link_stats64`.
            let [received, sent, dropped] =
                [0, 1, 7].map(|place| all.get(place).copied().map(u64::from_ne_bytes));
            Some(Counters { index: u32_at(4, body)?, received: received?, sent: sent?, dropped: dropped? })
        }))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In,
    Out,
}

/// A packet socket on one link. Each frame follows a virtio header, so that one whose checksum or segmentation
/// was left to the device can be sent again as it is.
pub struct Sniffer {
    socket: Socket,
    buffer: Vec<u8>,
}

const VIRTIO_HEADER: usize = 10;

impl Sniffer {
    pub fn open(link: u32, direction: Direction) -> Result<Self> {
        let open = || {
            let socket = Socket::new(Domain::PACKET, Type::RAW.nonblocking(), None)?;
            socket.attach_filter(&only(direction))?;
            set_option(&socket, libc::SOL_PACKET, libc::PACKET_VNET_HDR, 1)?;
            let room = if direction == Direction::Out { 8 << 20 } else { 0 };
            // Only the real root may go beyond `rmem_max`.
            set_option(&socket, libc::SOL_SOCKET, libc::SO_RCVBUFFORCE, room)
                .or_else(|_| socket.set_recv_buffer_size(room as usize))?;
            socket.bind(&link_address(link, libc::ETH_P_ALL as u16))?;
            io::Result::Ok(Self { socket, buffer: vec![0; 1 << 17] })
        };
        open().to(|| "open a packet socket")
    }

    /// Hands over the frames that have passed, but returns in good time under a flood.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8])) {
        for _ in 0..20_000 {
            match self.socket.read(&mut self.buffer) {
                Ok(length) => take(&self.buffer[..length]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // The link went down, or the header cannot describe this frame.
                Err(_) => {}
            }
        }
    }

    /// Whether a frame passes in this time, or has already.
    pub fn wait(&self, timeout: Duration) -> bool {
        // A link that is down is reported as an error, which would end every later wait at once.
        let _ = self.socket.take_error();
        let mut source = [PollFd::new(&self.socket, PollFlags::IN)];
        poll(&mut source, Timespec::try_from(timeout).ok().as_ref()).is_ok()
            && source[0].revents().contains(PollFlags::IN)
    }

    pub fn send(&self, frame: &[u8]) -> io::Result<()> {
        self.socket.send(frame).map(drop)
    }

    /// Absent for a frame that had a VLAN tag.
    pub fn sender_of(frame: &[u8]) -> Option<Mac> {
        frame.get(VIRTIO_HEADER + 6..)?.first_chunk().copied().map(Mac)
    }
}

/// The kernel keeps a VLAN tag apart from its frame, so such a frame is cut to one byte: it counts, and no more.
fn only(direction: Direction) -> [SockFilter; 7] {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, SKF_AD_OFF};
    let load = |field: i32| SockFilter::new((BPF_LD | BPF_ABS) as u16, 0, 0, (SKF_AD_OFF + field) as u32);
    let skip = |value, if_equal, if_not| SockFilter::new((BPF_JMP | BPF_JEQ) as u16, if_equal, if_not, value);
    let keep = |bytes| SockFilter::new(BPF_RET as u16, 0, 0, bytes);
    let (if_outgoing, if_incoming) = if direction == Direction::Out { (0, 4) } else { (4, 0) };
    [
        load(libc::SKF_AD_PKTTYPE),
        skip(libc::PACKET_OUTGOING.into(), if_outgoing, if_incoming),
        load(libc::SKF_AD_VLAN_TAG_PRESENT),
        skip(0, 0, 1),
        keep(u32::MAX),
        keep(1),
        keep(0),
    ]
}

fn set_option(socket: &Socket, level: i32, name: i32, value: i32) -> io::Result<()> {
    let value = (&raw const value).cast();
    // SAFETY: the value is an `int` that outlives the call, and the length given is its own.
    checked(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, size_of::<i32>() as u32) })
}

//! Counting and copying the frames that pass a link.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use rtnetlink::LinkUnspec;
use rtnetlink::packet_route::RouteNetlinkMessage::GetLink;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::{Domain, SockFilter, Socket, Type};

use crate::attribute::{Attributes, u32_at};
use crate::error::{Context, Result};
use crate::ioctl::checked;
use crate::netlink::{Kernel, is_absent};
use crate::packet::link_address;
use crate::sniffed::Sniffed;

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

/// A packet socket on one link, for [`Sniffed`] frames.
pub struct Sniffer {
    socket: Socket,
    buffer: Vec<u8>,
}

const QUEUE_BYTES: i32 = 8 << 20;

/// The control message of `PACKET_AUXDATA`.
#[repr(C)]
struct Auxiliary(libc::cmsghdr, libc::tpacket_auxdata);

impl Sniffer {
    pub fn open(link: u32, direction: Direction) -> Result<Self> {
        Self::with_filter(link, &only(direction))
    }

    /// For the ARP replies that come in, even if the link is in a bridge.
    pub fn for_arp_replies(link: u32) -> Result<Self> {
        let sniffer = Self::with_filter(link, &arp_replies())?;
        // Spares the kernel a copy of each frame that it sends.
        set_option(&sniffer.socket, libc::SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, 1)
            .map(|()| sniffer)
            .to(|| "set up a packet socket")
    }

    fn with_filter(link: u32, filter: &[SockFilter]) -> Result<Self> {
        let open = || {
            let socket = Socket::new(Domain::PACKET, Type::RAW.nonblocking(), None)?;
            socket.attach_filter(filter)?;
            set_option(&socket, libc::SOL_PACKET, libc::PACKET_VNET_HDR, 1)?;
            set_option(&socket, libc::SOL_PACKET, libc::PACKET_AUXDATA, 1)?;
            // Only the real root may go beyond `rmem_max`.
            set_option(&socket, libc::SOL_SOCKET, libc::SO_RCVBUFFORCE, QUEUE_BYTES)
                .or_else(|_| socket.set_recv_buffer_size(QUEUE_BYTES as usize))?;
            socket.bind(&link_address(link, libc::ETH_P_ALL as u16))?;
            io::Result::Ok(Self { socket, buffer: vec![0; 1 << 17] })
        };
        open().to(|| "open a packet socket")
    }

    /// Hands over the frames that have passed, but returns in good time under a flood.
    pub fn drain(&mut self, mut take: impl FnMut(Sniffed)) {
        for _ in 0..20_000 {
            match self.receive() {
                Ok((frame, None)) => take(frame),
                Ok((frame, Some(tag))) => frame.with_tag(tag).iter().for_each(|whole| take(Sniffed(whole))),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // The link went down, or the header cannot describe this frame.
                Err(_) => {}
            }
        }
    }

    /// The kernel keeps a frame's outermost VLAN tag apart from it.
    fn receive(&mut self) -> io::Result<(Sniffed<'_>, Option<[u8; 4]>)> {
        let mut data = libc::iovec { iov_base: self.buffer.as_mut_ptr().cast(), iov_len: self.buffer.len() };
        // SAFETY: both are plain data, for which zeros are valid.
        let (mut message, mut auxiliary): (libc::msghdr, Auxiliary) = unsafe { std::mem::zeroed() };
        (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
        (message.msg_control, message.msg_controllen) =
            ((&raw mut auxiliary).cast(), size_of::<Auxiliary>() as _);
        // SAFETY: all that the message points to outlives the call, and the lengths given are its own.
        let length = unsafe { libc::recvmsg(self.socket.as_raw_fd(), &raw mut message, 0) };
        let length = usize::try_from(length).map_err(|_| io::Error::last_os_error())?;
        let libc::tpacket_auxdata { tp_status, tp_vlan_tpid, tp_vlan_tci, .. } = auxiliary.1;
        let tag = (u32::from(tp_vlan_tpid) << 16 | u32::from(tp_vlan_tci)).to_be_bytes();
        Ok((Sniffed(&self.buffer[..length]), (tp_status & libc::TP_STATUS_VLAN_VALID != 0).then_some(tag)))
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
}

impl AsFd for Sniffer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn only(direction: Direction) -> [SockFilter; 4] {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, SKF_AD_OFF, SKF_AD_PKTTYPE};
    let keep = |bytes| SockFilter::new(BPF_RET as u16, 0, 0, bytes);
    let (if_outgoing, if_incoming) = if direction == Direction::Out { (0, 1) } else { (1, 0) };
    [
        SockFilter::new((BPF_LD | BPF_ABS) as u16, 0, 0, (SKF_AD_OFF + SKF_AD_PKTTYPE) as u32),
        SockFilter::new((BPF_JMP | BPF_JEQ) as u16, if_outgoing, if_incoming, libc::PACKET_OUTGOING.into()),
        keep(u32::MAX),
        keep(0),
    ]
}

fn arp_replies() -> [SockFilter; 6] {
    use libc::{BPF_ABS, BPF_H, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET};
    let load = |offset| SockFilter::new((BPF_LD | BPF_H | BPF_ABS) as u16, 0, 0, offset);
    let require = |value, or_skip| SockFilter::new((BPF_JMP | BPF_JEQ) as u16, 0, or_skip, value);
    let keep = |bytes| SockFilter::new(BPF_RET as u16, 0, 0, bytes);
    let (ether_type, operation) = (load(12), load(20));
    [
        ether_type,
        require(libc::ETH_P_ARP as u32, 3),
        operation,
        require(libc::ARPOP_REPLY.into(), 1),
        keep(128),
        keep(0),
    ]
}

fn set_option(socket: &Socket, level: i32, name: i32, value: i32) -> io::Result<()> {
    let value = (&raw const value).cast();
    // SAFETY: the value is an `int` that outlives the call, and the length given is its own.
    checked(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, size_of::<i32>() as u32) })
}

//! Requests and replies on a netlink socket.
//!
//! Replies are handed over as bytes. Readers pick the few attributes that they need, so one that a newer
//! kernel adds or widens cannot fail a whole listing.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use parking_lot::Mutex;
use rtnetlink::packet_core::{
    NLM_F_ACK, NLM_F_CREATE, NLM_F_DUMP, NLM_F_DUMP_INTR, NLM_F_REPLACE, NLM_F_REQUEST, NLMSG_DONE,
    NLMSG_ERROR, NetlinkBuffer, NetlinkSerializable,
};
use rtnetlink::sys;

use crate::attribute::Attributes;
use crate::error::{Context, Result};

const HEADER: usize = 16;
/// In an error's flags: attributes with an explanation follow.
const EXPLAINED: u16 = 0x200;
const EXPLANATION: u16 = 1;
const EVENT_QUEUE_BYTES: usize = 4 << 20;

/// The links, addresses, routes and forwarding entries of one network namespace.
pub struct Kernel {
    pub(crate) socket: Socket,
}

impl Kernel {
    /// Opens the calling thread's namespace.
    pub fn open() -> Result<Self> {
        Ok(Self { socket: Socket::open(libc::NETLINK_ROUTE).to(|| "open a netlink socket")? })
    }
}

pub struct Socket {
    /// Held for a whole exchange, so that threads do not read each other's replies.
    inner: Mutex<(sys::Socket, u32)>,
}

impl Socket {
    pub fn open(protocol: i32) -> io::Result<Self> {
        let mut socket = sys::Socket::new(protocol as isize)?;
        socket.bind_auto()?;
        socket.set_cap_ack(true)?;
        socket.set_ext_ack(true)?;
        Ok(Self { inner: Mutex::new((socket, 0)) })
    }

    pub fn netfilter() -> Result<Self> {
        Self::open(libc::NETLINK_NETFILTER).to(|| "open a netfilter socket")
    }

    /// Sends a change or a question, and returns the bodies of the replies.
    pub fn request(&self, message: &impl NetlinkSerializable, flags: u16) -> io::Result<Vec<Vec<u8>>> {
        self.request_raw(message.message_type(), &serialize(message), flags)
    }

    /// Makes the address, route or entry, or replaces the one that is there.
    pub fn replace(&self, message: &impl NetlinkSerializable) -> io::Result<()> {
        self.request(message, NLM_F_CREATE | NLM_F_REPLACE).map(drop)
    }

    pub fn request_raw(&self, kind: u16, body: &[u8], flags: u16) -> io::Result<Vec<Vec<u8>>> {
        self.exchange(kind, body, flags | NLM_F_ACK).map(|(replies, _)| replies)
    }

    pub fn dump(&self, message: &impl NetlinkSerializable) -> io::Result<Vec<Vec<u8>>> {
        self.dump_raw(message.message_type(), &serialize(message))
    }

    /// Lists again if the list changed while it was read, since entries may then be missing.
    pub fn dump_raw(&self, kind: u16, body: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        for _ in 0..20 {
            if let (replies, false) = self.exchange(kind, body, NLM_F_DUMP)? {
                return Ok(replies);
            }
        }
        Err(io::Error::other("the list keeps changing"))
    }

    fn exchange(&self, kind: u16, body: &[u8], flags: u16) -> io::Result<(Vec<Vec<u8>>, bool)> {
        let (socket, sequence) = &mut *self.inner.lock();
        *sequence = sequence.wrapping_add(1);
        let mut packet = [&[0; HEADER], body].concat();
        let mut header = NetlinkBuffer::new(&mut packet[..]);
        header.set_length((HEADER + body.len()) as u32);
        header.set_message_type(kind);
        header.set_flags(flags | NLM_F_REQUEST);
        header.set_sequence_number(*sequence);
        socket.send(&packet, 0)?;

        let (mut replies, mut interrupted) = (Vec::new(), false);
        let mut datagram = Vec::with_capacity(64 << 10);
        loop {
            datagram.clear();
            match socket.recv(&mut datagram, 0) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                received => received?,
            };
            for message in messages(&datagram).filter(|message| message.sequence_number() == *sequence) {
                interrupted |= message.flags() & NLM_F_DUMP_INTR != 0;
                match message.message_type() {
                    NLMSG_ERROR | NLMSG_DONE => return outcome(&message).map(|()| (replies, interrupted)),
                    _ => replies.push(message.payload().to_vec()),
                }
            }
        }
    }
}

/// The kernel's announcements of changes.
pub struct Events {
    socket: sys::Socket,
    datagram: Vec<u8>,
}

impl Events {
    pub fn open(protocol: i32, groups: &[u32]) -> io::Result<Self> {
        let mut socket = sys::Socket::new(protocol as isize)?;
        socket.bind_auto()?;
        socket.set_non_blocking(true)?;
        // Only the real root may go beyond `rmem_max`.
        if rustix::net::sockopt::set_socket_recv_buffer_size_force(&socket, EVENT_QUEUE_BYTES).is_err() {
            socket.set_rx_buf_sz(EVENT_QUEUE_BYTES)?;
        }
        groups.iter().try_for_each(|&group| socket.add_membership(group))?;
        Ok(Self { socket, datagram: Vec::with_capacity(64 << 10) })
    }

    pub fn listen(&self, group: u32, on: bool) -> io::Result<()> {
        if on { self.socket.add_membership(group) } else { self.socket.drop_membership(group) }
    }

    /// Hands over the type and body of each that is waiting. Returns false if the kernel had to drop some.
    pub fn drain(&mut self, handle: impl FnMut(u16, &[u8])) -> bool {
        self.take(usize::MAX, handle)
    }

    /// As [`drain`](Self::drain), for at most so many datagrams.
    pub fn take(&mut self, max: usize, mut handle: impl FnMut(u16, &[u8])) -> bool {
        let mut complete = true;
        for _ in 0..max {
            self.datagram.clear();
            match self.socket.recv(&mut self.datagram, 0) {
                Ok(_) => {
                    messages(&self.datagram).for_each(|event| handle(event.message_type(), event.payload()))
                }
                Err(error) if error.raw_os_error() == Some(libc::ENOBUFS) => complete = false,
                Err(error) => return complete && error.kind() == io::ErrorKind::WouldBlock,
            }
        }
        complete
    }
}

impl AsFd for Events {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn serialize(message: &impl NetlinkSerializable) -> Vec<u8> {
    let mut body = vec![0; message.buffer_len()];
    message.serialize(&mut body);
    body
}

fn outcome(last: &NetlinkBuffer<&[u8]>) -> io::Result<()> {
    let code = last.payload().first_chunk().map_or(0, |code| i32::from_ne_bytes(*code));
    if code >= 0 {
        return Ok(());
    }
    let error = io::Error::from_raw_os_error(-code);
    let explained = last.message_type() == NLMSG_ERROR && last.flags() & EXPLAINED != 0;
    match Attributes::after(4 + HEADER, last.payload()).text(EXPLANATION) {
        Some(why) if explained && !is_absent(&error) => {
            Err(io::Error::new(error.kind(), format!("{why}: {error}")))
        }
        _ => Err(error),
    }
}

/// Whether the error says that the link, address, route or entry does not exist.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENODEV | libc::ENOENT | libc::ESRCH | libc::EADDRNOTAVAIL))
}

/// The outcome of a deletion, for which it is enough that the thing is gone.
pub fn gone<T>(result: io::Result<T>) -> io::Result<()> {
    match result {
        Err(error) if !is_absent(&error) => Err(error),
        _ => Ok(()),
    }
}

fn messages(mut datagram: &[u8]) -> impl Iterator<Item = NetlinkBuffer<&[u8]>> {
    std::iter::from_fn(move || {
        let message = NetlinkBuffer::new_checked(datagram).ok()?;
        datagram = datagram.get((message.length() as usize).next_multiple_of(4)..).unwrap_or_default();
        Some(message)
    })
}

//! Lends the kernel's TCP to the services.
//!
//! Guests' addresses overlap and can be forged, so none of them is shown to the kernel. Each segment goes into a
//! tun device in a private namespace, from an alias that stands for the guest's line. An accepted connection's peer
//! address thus names its port, and a reply can reach no other tap.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use etherparse::{IpNumber, IpSlice};
use ipnet::Ipv4Net;
use tokio::net::{TcpListener, TcpStream};

use super::device::Device;
use super::frame::{Ends, ip_packet};
use super::line::Line;
use super::{dns, metadata};
use crate::kernel::{Address, Kernel, Namespace, Setting, Tun, sysctl};
use crate::{Context, Result, lock};

/// The first address is the listeners'. The others are aliases: a line's number, then one of its conversations.
const ALIASES: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(64, 0, 0, 1), 3);
const CONVERSATION_BITS: u32 = 3;
const LINES: u32 = 1 << (32 - ALIASES.prefix_len() as u32 - CONVERSATION_BITS);

pub struct Stack {
    tun: Device,
    lines: Mutex<Lines>,
}

#[derive(Default)]
struct Lines {
    by_number: HashMap<u32, Weak<Line>>,
    /// Numbers go round tens of millions, so a gone line's connections have long ended when its own comes again.
    last: u32,
}

/// The pairs of addresses that one guest has used lately. A guest that invents more only displaces its own.
#[derive(Default)]
pub struct Conversations {
    line: Option<u32>,
    ends: [Option<Ends>; 1 << CONVERSATION_BITS],
    next: usize,
}

impl Stack {
    /// Starts it, to hand each connection to [`Line::serve`].
    pub fn start() -> Result<Arc<Self>> {
        let (tun, listeners) = Namespace::run_in_new(furnish_namespace)?;
        let stack = Arc::new(Self { tun: Device::of(tun)?, lines: Mutex::default() });
        for listener in listeners {
            let listener = TcpListener::from_std(listener).to(|| "listen for guests")?;
            tokio::spawn(stack.clone().accept(listener));
        }
        tokio::spawn(stack.clone().return_segments());
        Ok(stack)
    }

    /// Takes a segment from a guest.
    pub fn receive(&self, line: &Arc<Line>, ends: Ends, segment: &[u8]) {
        let mut conversations = lock(&line.conversations);
        let number = *conversations.line.get_or_insert_with(|| lock(&self.lines).add(line));
        let alias =
            ALIASES.network().to_bits() | number << CONVERSATION_BITS | conversations.index_of(ends) as u32;
        drop(conversations);
        if let Some(packet) =
            ip_packet(Ipv4Addr::from_bits(alias).into(), ALIASES.addr().into(), IpNumber::TCP, segment)
        {
            self.tun.send(&packet);
        }
    }

    fn behind(&self, alias: IpAddr) -> Option<(Arc<Line>, Ends)> {
        let IpAddr::V4(alias) = alias else { return None };
        let bits = alias.to_bits() & ALIASES.hostmask().to_bits();
        let line = lock(&self.lines).by_number.get(&(bits >> CONVERSATION_BITS))?.upgrade()?;
        let ends = lock(&line.conversations).ends[bits as usize % (1 << CONVERSATION_BITS)]?;
        Some((line, ends))
    }

    async fn return_segments(self: Arc<Self>) {
        loop {
            let packet = self.tun.receive().await;
            if let Ok(ip) = IpSlice::from_slice(&packet)
                && ip.payload().ip_number == IpNumber::TCP
                && let Some((line, ends)) = self.behind(ip.destination_addr())
                && let Some(frame) = ends.frame(IpNumber::TCP, ip.payload().payload)
            {
                line.send(&frame);
            }
        }
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => self.hand_over(stream, peer),
                Err(error) => {
                    tracing::warn!("cannot accept a guest's connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    fn hand_over(&self, stream: TcpStream, peer: SocketAddr) {
        if let Some((line, ends)) = self.behind(peer.ip()) {
            let _ = stream.set_nodelay(true);
            tokio::spawn(line.serve(stream, ends.guest_ip));
        }
    }
}

impl Lines {
    fn add(&mut self, line: &Arc<Line>) -> u32 {
        self.by_number.retain(|_, line| line.strong_count() > 0);
        loop {
            // The first and the last number would cover the listeners' address and the broadcast one.
            self.last = self.last % (LINES - 2) + 1;
            if !self.by_number.contains_key(&self.last) {
                self.by_number.insert(self.last, Arc::downgrade(line));
                return self.last;
            }
        }
    }
}

impl Conversations {
    fn index_of(&mut self, ends: Ends) -> usize {
        self.ends.iter().position(|known| *known == Some(ends)).unwrap_or_else(|| {
            let index = self.next;
            self.next = (index + 1) % self.ends.len();
            self.ends[index] = Some(ends);
            index
        })
    }
}

/// Sets up the calling thread's namespace, which then lasts as long as what this returns.
fn furnish_namespace() -> Result<(Tun, Vec<std::net::TcpListener>)> {
    const LINK: &str = "guests";
    let tun = Tun::for_packets(LINK)?;
    let kernel = Kernel::open()?;
    let link = kernel.existing_link(LINK)?;
    sysctl::disable_ipv6(LINK)?;
    // Segments must fit any IPv6 link once their headers are swapped. A guest's own limit applies besides.
    kernel.set_link(&link, [Setting::Mtu(1260), Setting::Up(true)])?;
    kernel.add_address(Address { link: link.index, net: ALIASES.into() })?;
    let listen = |port| {
        let listener = std::net::TcpListener::bind((ALIASES.addr(), port))?;
        listener.set_nonblocking(true).map(|()| listener)
    };
    let listeners: std::io::Result<_> = [metadata::PORT, dns::PORT].into_iter().map(listen).collect();
    Ok((tun, listeners.to(|| "listen for guests")?))
}

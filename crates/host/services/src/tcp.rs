//! Lends the kernel's TCP to the services.
//!
//! Guests' addresses overlap and can be forged, so none of them is shown to the kernel. Each segment goes into a
//! tun device in a private namespace, from an alias that stands for the guest. An accepted connection's peer
//! address thus names its port, and a reply can reach no other tap.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use baryon_host_kernel::{Address, Context, Kernel, Namespace, Result, Setting, Tun, sysctl};
use etherparse::{IpNumber, IpSlice};
use ipnet::Ipv4Net;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};

use crate::device::Device;
use crate::frame::{Endpoints, ip_packet};
use crate::{dns, metadata};

/// The first address is the listeners'. The others are aliases: a guest's number, then one of its flows.
const ALIASES: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(64, 0, 0, 1), 3);
const FLOW_BITS: u32 = 3;
const MAX_GUESTS: u32 = 1 << (32 - ALIASES.prefix_len() as u32 - FLOW_BITS);

/// The other end of some connections.
pub trait Guest: Send + Sync + 'static {
    fn flows(&self) -> &Mutex<Flows>;

    fn send(&self, frame: &[u8]);

    /// Serves a connection that the guest made from `source`.
    fn serve(self: Arc<Self>, stream: TcpStream, source: IpAddr) -> impl Future<Output = ()> + Send;
}

pub struct Stack<G> {
    tun: Device,
    guests: Mutex<Guests<G>>,
}

struct Guests<G> {
    by_number: HashMap<u32, Weak<G>>,
    /// Numbers go round tens of millions, so a gone guest's connections have long ended when its own comes again.
    last: u32,
}

/// The pairs of addresses that one guest has used lately. A guest that invents more only displaces its own.
#[derive(Default)]
pub struct Flows {
    guest_number: Option<u32>,
    ends: [Option<Endpoints>; 1 << FLOW_BITS],
    next: usize,
}

impl<G: Guest> Stack<G> {
    /// Starts it, to hand each connection to [`Guest::serve`].
    pub fn start() -> Result<Arc<Self>> {
        let (tun, listeners) = Namespace::run_in_new(set_up_namespace)?;
        let guests = Guests { by_number: HashMap::new(), last: 0 }.into();
        let stack = Arc::new(Self { tun: Device::of(tun)?, guests });
        for listener in listeners {
            let listener = TcpListener::from_std(listener).to(|| "listen for guests")?;
            tokio::spawn(stack.clone().accept(listener));
        }
        tokio::spawn(stack.clone().return_segments());
        Ok(stack)
    }

    /// Takes a segment from a guest.
    pub fn receive(&self, guest: &Arc<G>, ends: Endpoints, segment: &[u8]) {
        let mut flows = guest.flows().lock();
        let number = *flows.guest_number.get_or_insert_with(|| self.guests.lock().add(guest));
        let alias = ALIASES.network().to_bits() | number << FLOW_BITS | flows.index_of(ends) as u32;
        drop(flows);
        if let Some(packet) =
            ip_packet(Ipv4Addr::from_bits(alias).into(), ALIASES.addr().into(), IpNumber::TCP, segment)
        {
            self.tun.send(&packet);
        }
    }

    fn guest_at(&self, alias: IpAddr) -> Option<(Arc<G>, Endpoints)> {
        let IpAddr::V4(alias) = alias else { return None };
        let bits = alias.to_bits() & ALIASES.hostmask().to_bits();
        let guest = self.guests.lock().by_number.get(&(bits >> FLOW_BITS))?.upgrade()?;
        let ends = guest.flows().lock().ends[bits as usize % (1 << FLOW_BITS)]?;
        Some((guest, ends))
    }

    async fn return_segments(self: Arc<Self>) {
        loop {
            let packet = self.tun.receive().await;
            if let Ok(ip) = IpSlice::from_slice(&packet)
                && ip.payload().ip_number == IpNumber::TCP
                && let Some((guest, ends)) = self.guest_at(ip.destination_addr())
                && let Some(frame) = ends.frame(IpNumber::TCP, ip.payload().payload)
            {
                guest.send(&frame);
            }
        }
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let Some((guest, ends)) = self.guest_at(peer.ip()) else { continue };
                    let _ = stream.set_nodelay(true);
                    tokio::spawn(guest.serve(stream, ends.guest_ip));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a guest's connection: {error}");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}

impl<G> Guests<G> {
    fn add(&mut self, guest: &Arc<G>) -> u32 {
        self.by_number.retain(|_, guest| guest.strong_count() > 0);
        loop {
            // The first and the last number would cover the listeners' address and the broadcast one.
            self.last = self.last % (MAX_GUESTS - 2) + 1;
            if !self.by_number.contains_key(&self.last) {
                self.by_number.insert(self.last, Arc::downgrade(guest));
                return self.last;
            }
        }
    }
}

impl Flows {
    fn index_of(&mut self, ends: Endpoints) -> usize {
        self.ends.iter().position(|known| *known == Some(ends)).unwrap_or_else(|| {
            let index = self.next;
            self.next = (index + 1) % self.ends.len();
            self.ends[index] = Some(ends);
            index
        })
    }
}

/// Sets up the calling thread's namespace, which then lasts as long as what this returns.
fn set_up_namespace() -> Result<(Tun, Vec<std::net::TcpListener>)> {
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

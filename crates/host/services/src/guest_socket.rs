//! Where one guest's frames reach the services, and the bounds on what it can make them do.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use baryon_config::{Dhcp, Metadata};
use baryon_host_kernel::Result;
use baryon_protocol::host::{Port, Wiring};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, sleep_until, timeout};

use crate::advertisement::Advertisements;
use crate::client::{Client, NetworkServices};
use crate::device::Device;
use crate::dhcp::LeaseTime;
use crate::dns::{self, Resolver, Transport};
use crate::frame::Endpoints;
use crate::metadata::Proxy;
use crate::respond::{Response, respond};
use crate::tcp::{Flows, Guest, Stack};

/// Of each guest, and of all together.
const MAX_CONNECTIONS: (usize, usize) = (16, 1024);
const MAX_QUERIES: (usize, usize) = (64, 1024);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);

const MAX_FRAMES_PER_ROUND: usize = 200;

/// How such a frame's destination starts.
const IPV6_MULTICAST: [u8; 2] = [0x33, 0x33];

/// Between advertisements: a few in quick succession after each change, in case one is lost, and then steady.
const ADVERTISEMENT_INTERVALS: [Duration; 3] =
    [Duration::from_secs(4), Duration::from_secs(16), Duration::from_secs(120)];

/// What serves all guests.
pub struct Shared {
    lease: LeaseTime,
    resolver: Resolver,
    proxy: Proxy,
    tcp: Option<Arc<Stack<GuestSocket>>>,
    connections: Arc<Semaphore>,
    queries: Arc<Semaphore>,
}

pub struct GuestSocket {
    flows: Mutex<Flows>,
    shared: Arc<Shared>,
    device: Arc<Device>,
    client: watch::Sender<Arc<Client>>,
    connections: Arc<Semaphore>,
    queries: Arc<Semaphore>,
}

impl Shared {
    pub fn start(dhcp: &Dhcp, metadata: &Metadata) -> Result<Arc<Self>> {
        let proxy = Proxy::new(metadata)?;
        let tcp = Stack::start()
            .inspect_err(|why| tracing::error!("guests get no metadata, and no DNS over TCP: {why}"));
        Ok(Arc::new(Self {
            lease: LeaseTime::from_setting(dhcp.dhcp_lease_duration),
            resolver: Resolver::new(dhcp),
            proxy,
            tcp: tcp.ok(),
            connections: Semaphore::new(MAX_CONNECTIONS.1).into(),
            queries: Semaphore::new(MAX_QUERIES.1).into(),
        }))
    }
}

impl GuestSocket {
    pub fn new(shared: &Arc<Shared>, device: Arc<Device>, client: Client) -> Arc<Self> {
        Arc::new(Self {
            flows: Mutex::default(),
            shared: shared.clone(),
            device,
            client: watch::Sender::new(client.into()),
            connections: Semaphore::new(MAX_CONNECTIONS.0).into(),
            queries: Semaphore::new(MAX_QUERIES.0).into(),
        })
    }

    pub fn client(&self) -> Arc<Client> {
        self.client.borrow().clone()
    }

    pub fn update(&self, port: &Port, services: &Arc<NetworkServices>) -> Result<()> {
        let old = self.client();
        if old.port == *port && Arc::ptr_eq(&old.services, services) {
            return Ok(());
        }
        let new = if old.port == *port { old.moved_to(services) } else { Client::new(port, services) };
        if new.network().service_port != old.network().service_port && port.wiring.is_on_tap() {
            self.device.follow(new.network())?;
        }
        self.client.send_replace(new.into());
        Ok(())
    }

    /// Answers all that comes from its device.
    pub async fn listen(self: Arc<Self>) {
        self.device.receive_all(MAX_FRAMES_PER_ROUND, |frame| self.receive(frame)).await;
    }

    pub fn receive(self: &Arc<Self>, frame: &[u8]) {
        match respond(&self.client(), self.shared.lease, frame) {
            Some(Response::Frames(frames)) => frames.iter().for_each(|frame| self.send(frame)),
            Some(Response::Resolve { ends, guest_port, query }) => {
                self.resolve(ends, guest_port, query.into())
            }
            Some(Response::Tcp { ends, segment }) => {
                self.shared.tcp.iter().for_each(|tcp| tcp.receive(self, ends, segment))
            }
            None => {}
        }
    }

    fn resolve(self: &Arc<Self>, ends: Endpoints, guest_port: u16, query: Vec<u8>) {
        let Some(permits) = admit(&self.queries, &self.shared.queries) else { return };
        let (socket, client) = (self.clone(), self.client());
        tokio::spawn(async move {
            let transport = Transport::Udp(ends.max_udp_payload(client.network().mtu));
            let answer = socket.shared.resolver.resolve(&client, &query, transport).await;
            if let Some(frame) = answer.and_then(|answer| ends.udp_frame(dns::PORT, guest_port, &answer)) {
                socket.send(&frame);
            }
            drop(permits);
        });
    }

    /// Sends the advertisements that nobody asked for: at first, at each change, and from time to time.
    pub async fn advertise(self: Arc<Self>) {
        let mut changes = self.client.subscribe();
        let (mut current, mut repeats, mut due) = (Advertisements::default(), 0, Instant::now());
        loop {
            let wanted = Advertisements::for_client(&changes.borrow_and_update());
            if wanted != current {
                wanted.withdrawals(&current).iter().for_each(|frame| self.send(frame));
                (current, repeats, due) = (wanted, 0, Instant::now());
            }
            if due <= Instant::now() {
                current.frames().iter().for_each(|frame| self.send(frame));
                due = Instant::now() + ADVERTISEMENT_INTERVALS[repeats];
                repeats = (repeats + 1).min(ADVERTISEMENT_INTERVALS.len() - 1);
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep_until(due), if !current.is_empty() => {}
            }
        }
    }
}

impl Guest for GuestSocket {
    fn flows(&self) -> &Mutex<Flows> {
        &self.flows
    }

    fn send(&self, frame: &[u8]) {
        let client = self.client();
        if client.port.wiring == Wiring::External && frame.starts_with(&IPV6_MULTICAST) {
            // An advertisement is for this machine alone, and must not teach the switches that its router is here.
            self.device.send(&[&client.port.mac.0, &client.service_mac().0, &frame[12..]].concat());
        } else {
            self.device.send(frame);
        }
    }

    async fn serve(self: Arc<Self>, stream: TcpStream, source: IpAddr) {
        // What is still unsent when a guest is cut short must not linger in the kernel, beyond these bounds.
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(CONNECTION_TIMEOUT));
        let Some(_permits) = admit(&self.connections, &self.shared.connections) else { return };
        let work = async {
            match stream.local_addr().map(|address| address.port()) {
                Ok(dns::PORT) => drop(self.shared.resolver.serve(&self.client(), stream).await),
                _ => self.shared.proxy.serve(&self.client, source, stream).await,
            }
        };
        let _ = timeout(CONNECTION_TIMEOUT, work).await;
    }
}

fn admit(own: &Arc<Semaphore>, all: &Arc<Semaphore>) -> Option<[OwnedSemaphorePermit; 2]> {
    Some([own.clone().try_acquire_owned().ok()?, all.clone().try_acquire_owned().ok()?])
}

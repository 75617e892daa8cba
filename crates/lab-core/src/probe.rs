//! Traffic that shows what a migration costs: a numbered datagram each millisecond, and a TCP download.

use std::io::{Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use baryon_model::IpVersion;
use parking_lot::Mutex;
use socket2::SockRef;

use crate::{Machine, WAIT_TIMEOUT, eventually, wait_for};

/// The UDP port that the guest's security group must open.
pub const PROBE_PORT: u16 = 7;
const INTERVAL: Duration = Duration::from_millis(1);

/// What came of the probes.
#[derive(Debug, Clone, Copy)]
pub struct Tally {
    pub sent: usize,
    pub lost: usize,
    pub duplicates: usize,
    /// Between two answers, from [`Probes::mark`] on.
    pub longest_gap: Duration,
}

/// Probes that a guest echoes.
pub struct Probes {
    shared: Arc<Shared>,
    mark: Instant,
}

#[derive(Default)]
struct Shared {
    is_over: AtomicBool,
    sent: AtomicUsize,
    /// Each answer's number and time, in order of arrival.
    answers: Mutex<Vec<(usize, Instant)>>,
}

impl Probes {
    /// Returns once the path works, so that nothing is lost but by what follows.
    pub fn start(from: &Machine, guest: &Machine, ip: IpAddr) -> Self {
        Self::every(INTERVAL, from, guest, ip)
    }

    pub fn every(interval: Duration, from: &Machine, guest: &Machine, ip: IpAddr) -> Self {
        let shared = Arc::<Shared>::default();
        let (socket, echo) = (socket_on(from, 0), socket_on(guest, PROBE_PORT));
        socket.connect((ip, PROBE_PORT)).expect("a route to the guest");
        shared.read(echo, |_, echo, datagram, sender| drop(echo.send_to(datagram, sender)));
        eventually("the guest echoes", || socket.send(b"?").and_then(|_| socket.recv(&mut [0])).is_ok());
        shared.read(socket.try_clone().expect("a second handle"), |shared, _, datagram, _| {
            let answer =
                datagram.try_into().ok().map(|number| (usize::from_be_bytes(number), Instant::now()));
            shared.answers.lock().extend(answer);
        });
        let own = shared.clone();
        thread::spawn(move || {
            let mut due = Instant::now();
            while !own.is_over.load(Relaxed) {
                let _ = socket.send(&own.sent.fetch_add(1, Relaxed).to_be_bytes());
                due = (due + interval).max(Instant::now());
                thread::sleep(due.saturating_duration_since(Instant::now()));
            }
        });
        Self { shared, mark: Instant::now() }
    }

    /// Earlier gaps do not count. Earlier losses do.
    pub fn mark(&mut self) {
        self.mark = Instant::now();
    }

    /// Waits for the answer to a probe that has not been sent yet.
    #[track_caller]
    pub fn await_answer(&self) {
        self.await_number(self.shared.sent.load(Relaxed));
    }

    /// The longest silence since the mark.
    pub fn longest_gap(&self) -> Duration {
        let answers = self.shared.answers.lock();
        let gaps = answers.windows(2).filter(|pair| pair[1].1 >= self.mark).map(|pair| pair[1].1 - pair[0].1);
        gaps.max().unwrap_or_default()
    }

    /// Counts the probes so far, once later ones have been answered.
    #[track_caller]
    pub fn finish(self) -> Tally {
        const STRAGGLERS: usize = 100;
        let (sent, longest_gap) = (self.shared.sent.load(Relaxed), self.longest_gap());
        self.await_number(sent + STRAGGLERS);
        let mut counts = vec![0_usize; sent];
        for &(number, _) in self.shared.answers.lock().iter().filter(|it| it.0 < sent) {
            counts[number] += 1;
        }
        let lost = counts.iter().filter(|&&count| count == 0).count();
        let duplicates = counts.iter().map(|count| count.saturating_sub(1)).sum();
        Tally { sent, lost, duplicates, longest_gap }
    }

    #[track_caller]
    fn await_number(&self, least: usize) {
        let last = || self.shared.answers.lock().last().map(|&(number, _)| number);
        eventually("the guest answers a new probe", || last() >= Some(least));
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Relaxed);
        // The guest's port is free again once its reader has let go.
        while Arc::strong_count(&self.shared) > 1 {
            thread::sleep(INTERVAL);
        }
    }
}

impl Shared {
    fn read(self: &Arc<Self>, socket: UdpSocket, take: fn(&Self, &UdpSocket, &[u8], SocketAddr)) {
        let shared = self.clone();
        thread::spawn(move || {
            let mut datagram = [0; 16];
            while !shared.is_over.load(Relaxed) {
                if let Ok((length, sender)) = socket.recv_from(&mut datagram) {
                    take(&shared, &socket, &datagram[..length], sender);
                }
            }
            drop(socket);
        });
    }
}

fn socket_on(machine: &Machine, port: u16) -> UdpSocket {
    let socket = machine.enter(|| UdpSocket::bind(("0.0.0.0", port))).expect("a UDP socket");
    socket.set_read_timeout(Some(Duration::from_millis(50))).expect("a timeout");
    SockRef::from(&socket).set_recv_buffer_size(4 << 20).expect("a buffer");
    socket
}

/// A connection that the guest opened and only reads from. That is the hard case for a stateful group: no rule
/// lets its segments in, and the guest says nothing unless one arrives.
pub struct Download {
    server: TcpStream,
    received: Arc<AtomicUsize>,
}

impl Download {
    /// Runs at about half a megabyte a second.
    pub fn start(guest: &Machine, server: &Machine, ip: IpAddr) -> Self {
        let listener =
            server.enter(|| TcpListener::bind((IpVersion::of(ip).unspecified(), 0))).expect("a listener");
        let port = listener.local_addr().expect("its address").port();
        let mut client = wait_for("the guest connects", || guest.connect(ip, port).ok());
        client.set_read_timeout(Some(WAIT_TIMEOUT)).expect("a timeout");
        // This tells it from an attempt that was given up. Its address would not, behind SNAT.
        client.write_all(b"?").expect("a first byte");
        let server = wait_for("it is accepted", || {
            let (mut server, _) = listener.accept().ok()?;
            server
                .set_read_timeout(Some(Duration::from_secs(1)))
                .and_then(|()| server.read_exact(&mut [0]))
                .ok()?;
            Some(server)
        });
        server.set_nodelay(true).expect("a socket option");
        let (mut writer, received) =
            (server.try_clone().expect("a second handle"), Arc::<AtomicUsize>::default());
        thread::spawn(move || {
            while writer.write_all(&[0; 1000]).is_ok() {
                thread::sleep(INTERVAL * 2);
            }
        });
        let count = received.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = client.read(&mut buffer) {
                count.fetch_add(length, Relaxed);
            }
        });
        Self { server, received }
    }

    /// Whether more arrives than could have been on its way already.
    pub fn goes_on(&self, timeout: Duration) -> bool {
        let (start, goal) = (Instant::now(), self.received.load(Relaxed) + 50_000);
        while self.received.load(Relaxed) < goal && start.elapsed() < timeout {
            thread::sleep(INTERVAL * 5);
        }
        self.received.load(Relaxed) >= goal
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

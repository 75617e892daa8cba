//! Ping, TCP and UDP between machines.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{IpAddr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, Type};

use crate::{Machine, eventually, wait_for};

/// How long one attempt waits for its answer.
const ATTEMPT: Duration = Duration::from_secs(1);

/// Takes an IP address, or the text of one.
fn ip(address: impl Display) -> IpAddr {
    address.to_string().parse().unwrap_or_else(|_| panic!("'{address}' is not an IP address"))
}

/// Hands each connection to `handle` on a thread of its own, until the listener is shut down.
pub(crate) fn serve_each(listener: TcpListener, handle: impl Fn(TcpStream) + Send + Sync + 'static) {
    let handle = Arc::new(handle);
    thread::spawn(move || {
        while let Ok((stream, _)) = listener.accept() {
            let handle = handle.clone();
            thread::spawn(move || handle(stream));
        }
    });
}

/// A listening socket, which closes when this drops.
#[must_use = "the service stops when this drops"]
pub struct Service(Arc<Socket>);

impl Drop for Service {
    fn drop(&mut self) {
        // Wakes the thread that waits on it.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Machine {
    /// Whether one ping is answered. Use it to show that a path is closed, and [`Self::await_ping`] that it is open.
    pub fn pings(&self, to: impl Display) -> bool {
        self.succeeds(&format!("busybox ping -c 1 -W {} {}", ATTEMPT.as_secs(), ip(to)))
    }

    #[track_caller]
    pub fn await_ping(&self, to: impl Display) {
        eventually(&format!("{} pings {to}", self.name()), || self.pings(&to));
    }

    /// Hands each TCP connection, over IPv4 or IPv6, to `handle` on a thread of its own.
    pub fn serve_tcp_with(&self, port: u16, handle: impl Fn(TcpStream) + Send + Sync + 'static) -> Service {
        let socket = self.bind(Type::STREAM, port);
        socket.listen(1024).expect("a listening socket");
        serve_each(socket.try_clone().expect("a second handle").into(), handle);
        Service(socket)
    }

    /// A TCP server that sends a line with the address that it sees the client at, and then echoes.
    pub fn serve_tcp(&self, port: u16) -> Service {
        self.serve_tcp_with(port, |stream| {
            let greet = |peer: SocketAddr| writeln!(&stream, "{}", peer.ip().to_canonical());
            let _ = stream.peer_addr().and_then(greet).and_then(|()| io::copy(&mut &stream, &mut &stream));
        })
    }

    /// Answers each UDP datagram, over IPv4 or IPv6, with what `answer` makes of it and its sender.
    pub fn serve_udp_with(
        &self,
        port: u16,
        answer: impl Fn(&[u8], IpAddr) -> Vec<u8> + Send + 'static,
    ) -> Service {
        let shared = self.bind(Type::DGRAM, port);
        let socket = UdpSocket::from(shared.try_clone().expect("a second handle"));
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            // A socket that was shut down gives no sender, which `recv_from` would not bear.
            while SockRef::from(&socket).peek_sender().is_ok_and(|sender| sender.as_socket().is_some()) {
                let Ok((length, sender)) = socket.recv_from(&mut buffer) else { break };
                let _ = socket.send_to(&answer(&buffer[..length], sender.ip().to_canonical()), sender);
            }
        });
        Service(shared)
    }

    /// A UDP server that answers with the address that it sees the client at.
    pub fn serve_udp(&self, port: u16) -> Service {
        self.serve_udp_with(port, |_, sender| sender.to_string().into_bytes())
    }

    /// One attempt at a TCP connection.
    pub fn connect(&self, to: impl Display, port: u16) -> io::Result<TcpStream> {
        let to = SocketAddr::new(ip(to), port);
        let stream = self.enter(|| TcpStream::connect_timeout(&to, ATTEMPT))?;
        stream.set_read_timeout(Some(ATTEMPT * 5))?;
        Ok(stream)
    }

    /// One attempt to reach a [`Self::serve_tcp`]: the address that it saw this machine at.
    pub fn tcp(&self, to: impl Display, port: u16) -> Option<IpAddr> {
        BufReader::new(self.connect(to, port).ok()?).lines().next()?.ok()?.parse().ok()
    }

    #[track_caller]
    pub fn await_tcp(&self, to: impl Display, port: u16) -> IpAddr {
        wait_for(&format!("{} reaches TCP port {port} of {to}", self.name()), || self.tcp(&to, port))
    }

    /// Sends one datagram, and returns the answer.
    pub fn exchange(&self, to: impl Display, port: u16, datagram: &[u8]) -> io::Result<Vec<u8>> {
        let to = ip(to);
        let socket = self.enter(|| UdpSocket::bind(if to.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }))?;
        socket.set_read_timeout(Some(ATTEMPT))?;
        socket.connect((to, port))?;
        socket.send(datagram)?;
        let mut answer = vec![0; 1 << 16];
        let length = socket.recv(&mut answer)?;
        answer.truncate(length);
        Ok(answer)
    }

    /// One attempt to reach a [`Self::serve_udp`]: the address that it saw this machine at.
    pub fn udp(&self, to: impl Display, port: u16) -> Option<IpAddr> {
        String::from_utf8(self.exchange(to, port, b"?").ok()?).ok()?.parse().ok()
    }

    #[track_caller]
    pub fn await_udp(&self, to: impl Display, port: u16) -> IpAddr {
        wait_for(&format!("{} reaches UDP port {port} of {to}", self.name()), || self.udp(&to, port))
    }

    fn bind(&self, kind: Type, port: u16) -> Arc<Socket> {
        let bound = self.enter(|| {
            let socket = Socket::new(Domain::IPV6, kind, None)?;
            socket.set_only_v6(false)?;
            socket.set_reuse_address(true)?;
            socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)).into())?;
            io::Result::Ok(socket)
        });
        Arc::new(bound.unwrap_or_else(|error| panic!("cannot use port {port} of {}: {error}", self.name())))
    }
}

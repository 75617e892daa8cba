//! Tells systemd when a service is ready, so that `systemctl start` waits for that, and fails if it never is.

use std::env;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// Does nothing outside a unit with `Type=notify`.
pub fn notify_ready() {
    let Ok(socket) = env::var("NOTIFY_SOCKET") else { return };
    let address = match socket.strip_prefix('@') {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(&socket),
    };
    let sent = address.and_then(|address| UnixDatagram::unbound()?.send_to_addr(b"READY=1", &address));
    if let Err(error) = sent {
        tracing::warn!("cannot tell systemd at {socket} that this service is ready: {error}");
    }
}

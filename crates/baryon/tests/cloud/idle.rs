//! Connections on which nothing is sent for a while.

use std::io::{Read, Write};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::time::Duration;

use baryon_lab::{Machine, wait_for};

/// Each with its client's end first.
pub struct Idle(Vec<[TcpStream; 2]>);

impl Idle {
    pub fn open(client: &Machine, server: &Machine, address: IpAddr, count: usize) -> Self {
        let listener = server.enter(|| TcpListener::bind((address, 0))).unwrap();
        let port = listener.local_addr().unwrap().port();
        let connect = |_| {
            let ends = [
                wait_for("the client connects", || client.connect(address, port).ok()),
                listener.accept().unwrap().0,
            ];
            ends.iter().for_each(|end| end.set_read_timeout(Some(Duration::from_secs(10))).unwrap());
            ends
        };
        let idle = Self((0..count).map(connect).collect());
        idle.assert_alive();
        idle
    }

    /// The server speaks first, so no rule that lets the client out can help.
    #[track_caller]
    pub fn assert_alive(&self) {
        for (from, to) in [(1, 0), (0, 1)] {
            self.0.iter().for_each(|ends| (&ends[from]).write_all(b".").unwrap());
            for (number, ends) in self.0.iter().enumerate() {
                let heard = (&ends[to]).read_exact(&mut [0]);
                assert!(heard.is_ok(), "end {to} of connection {number} hears nothing: {heard:?}");
            }
        }
    }
}

//! Traffic between the two guests. Large segments show what users get, and tiny ones the cost of each packet.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use baryon_lab::wait_for;

use crate::site::{PORT, Site};

/// In Gbit/s.
pub fn tcp(site: &Site, duration: Duration) -> f64 {
    let (mut client, mut server) = connect(site);
    let start = Instant::now();
    let sink = thread::spawn(move || {
        let mut buffer = vec![0; 1 << 18];
        std::iter::from_fn(|| server.read(&mut buffer).ok().filter(|&count| count > 0)).sum::<usize>()
    });
    let block = vec![0; 1 << 18];
    while start.elapsed() < duration {
        client.write_all(&block).expect("a write");
    }
    drop(client);
    sink.join().expect("a count") as f64 * 8e-9 / start.elapsed().as_secs_f64()
}

/// In thousands each second. One thread plays both ends, so that scheduling hides nothing.
pub fn round_trips(site: &Site, duration: Duration) -> f64 {
    let (client, server) = connect(site);
    let pass = |mut from: &TcpStream, mut to: &TcpStream| -> io::Result<()> {
        from.write_all(b"?")?;
        to.read_exact(&mut [0])
    };
    let (start, mut count) = (Instant::now(), 0);
    while start.elapsed() < duration {
        pass(&client, &server).and_then(|()| pass(&server, &client)).expect("a round trip");
        count += 1;
    }
    f64::from(count) / 1e3 / start.elapsed().as_secs_f64()
}

fn connect(site: &Site) -> (TcpStream, TcpStream) {
    let listener = site.server.enter(|| TcpListener::bind(("0.0.0.0", PORT))).expect("a listener");
    let client = wait_for("the guests connect", || site.client.connect(site.server.ip(), PORT).ok());
    (client, listener.accept().expect("a connection").0)
}

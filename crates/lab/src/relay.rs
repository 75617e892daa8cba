//! An unreliable way from servers to their database.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use crate::loopback_address;

/// What happens to a `COMMIT`. In each case the client's connection ends with no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// The database never gets it.
    Before,
    After,
    /// The database gets it once the client has had time to connect again and look.
    Late,
}

impl Cut {
    pub const ALL: [Self; 3] = [Self::Before, Self::After, Self::Late];
}

/// Passes each connection to the first of its targets that takes it, as a load balancer would.
pub struct Relay {
    pub address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    faults: Mutex<Faults>,
}

#[derive(Default)]
struct Faults {
    cuts: Vec<Cut>,
    rewrite: Option<(&'static str, &'static str)>,
    blocked: bool,
    dropped: bool,
    clients: Vec<TcpStream>,
}

impl Relay {
    pub fn to(targets: impl IntoIterator<Item = SocketAddr>) -> Self {
        let (address, targets) = (loopback_address(), Vec::from_iter(targets));
        let listener = TcpListener::bind(address).expect("a free port");
        let relay = Self { address, state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.faults.lock().dropped) {
                let (state, targets) = (state.clone(), targets.clone());
                thread::spawn(move || state.serve(&client, &targets));
            }
        });
        relay
    }

    /// Cuts the connection of the next commit.
    pub fn cut_a_commit(&self, cut: Cut) {
        self.state.faults.lock().cuts.push(cut);
    }

    /// Whether every commit that was to be cut has been.
    pub fn has_cut_all(&self) -> bool {
        self.state.faults.lock().cuts.is_empty()
    }

    /// Ends all connections, and any new one, until [`Self::unblock`].
    pub fn block(&self) {
        let mut faults = self.state.faults.lock();
        faults.blocked = true;
        faults.clients.drain(..).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }

    pub fn unblock(&self) {
        self.state.faults.lock().blocked = false;
    }

    /// Replaces a piece of the clients' SQL with another that is as long.
    pub fn rewrite(&self, from: &'static str, to: &'static str) {
        assert_eq!(from.len(), to.len(), "the wire format states each statement's length");
        self.state.faults.lock().rewrite = Some((from, to));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.block();
        self.state.faults.lock().dropped = true;
        drop(TcpStream::connect(self.address));
    }
}

impl State {
    fn serve(&self, client: &TcpStream, targets: &[SocketAddr]) -> io::Result<()> {
        match &mut *self.faults.lock() {
            faults if faults.blocked => return Ok(()),
            faults => faults.clients.push(client.try_clone()?),
        }
        if let Some(database) = targets.iter().find_map(|target| TcpStream::connect(target).ok()) {
            client.set_nodelay(true).and(database.set_nodelay(true))?;
            thread::scope(|scope| {
                scope.spawn(|| {
                    drop(io::copy(&mut &database, &mut &*client));
                    client.shutdown(Shutdown::Both)
                });
                drop(self.pass_requests(client, &database));
                drop(database.shutdown(Shutdown::Write));
            });
        }
        self.faults.lock().clients.retain(|other| other.peer_addr().is_ok());
        client.shutdown(Shutdown::Both)
    }

    fn pass_requests(&self, mut client: &TcpStream, mut database: &TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = client.read(&mut buffer)? {
            let request = &mut buffer[..length];
            if let Some((from, to)) = self.faults.lock().rewrite
                && let Some(at) = find(request, from)
            {
                request[at..at + to.len()].copy_from_slice(to.as_bytes());
            }
            let is_commit = length < 64 && find(request, "COMMIT").is_some();
            let cut = if is_commit { self.faults.lock().cuts.pop() } else { None };
            if cut.is_some() {
                client.shutdown(Shutdown::Both)?;
            }
            match cut {
                Some(Cut::Before) => break,
                Some(Cut::Late) => thread::sleep(Duration::from_millis(300)),
                Some(Cut::After) | None => {}
            }
            database.write_all(request)?;
        }
        Ok(())
    }
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

//! An unreliable way from servers to their database.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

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
struct State(Mutex<Plans>);

#[derive(Default)]
struct Plans {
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
            for client in listener.incoming().flatten().take_while(|_| !state.plans().dropped) {
                let (state, targets) = (state.clone(), targets.clone());
                thread::spawn(move || state.serve(&client, &targets));
            }
        });
        relay
    }

    /// Cuts the connection of the next commit.
    pub fn cut_a_commit(&self, cut: Cut) {
        self.state.plans().cuts.push(cut);
    }

    /// Whether every commit that was to be cut has been.
    pub fn has_cut_all(&self) -> bool {
        self.state.plans().cuts.is_empty()
    }

    /// Ends all connections, and any new one, until [`Self::unblock`].
    pub fn block(&self) {
        let mut plans = self.state.plans();
        plans.blocked = true;
        plans.clients.drain(..).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }

    pub fn unblock(&self) {
        self.state.plans().blocked = false;
    }

    /// Replaces a piece of the clients' SQL with another that is as long.
    pub fn rewrite(&self, from: &'static str, to: &'static str) {
        assert_eq!(from.len(), to.len(), "the wire format states each statement's length");
        self.state.plans().rewrite = Some((from, to));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.block();
        self.state.plans().dropped = true;
        drop(TcpStream::connect(self.address));
    }
}

impl State {
    fn serve(&self, client: &TcpStream, targets: &[SocketAddr]) -> io::Result<()> {
        match &mut *self.plans() {
            plans if plans.blocked => return Ok(()),
            plans => plans.clients.push(client.try_clone()?),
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
        self.plans().clients.retain(|other| other.peer_addr().is_ok());
        client.shutdown(Shutdown::Both)
    }

    fn pass_requests(&self, mut client: &TcpStream, mut database: &TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = client.read(&mut buffer)? {
            let request = &mut buffer[..length];
            if let Some((from, to)) = self.plans().rewrite
                && let Some(at) = find(request, from)
            {
                request[at..at + to.len()].copy_from_slice(to.as_bytes());
            }
            let is_commit = length < 32 && find(request, "COMMIT").is_some();
            let cut = if is_commit { self.plans().cuts.pop() } else { None };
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

    fn plans(&self) -> MutexGuard<'_, Plans> {
        crate::lock(&self.0)
    }
}

fn find(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

//! The agent's side of the elector: starts one whenever none runs, and passes on its news.

use std::fs::File;
use std::net::{IpAddr, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use baryon_host_kernel::{Context, Result, Waker};
use parking_lot::Mutex;

use crate::ha_groups::HaGroups;
use crate::{heartbeat, state_dir};

/// Short enough that a new elector speaks before the other hosts miss the old one.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Supervisor(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The election address, while there are elections.
    needed_at: Option<IpAddr>,
    failure: Option<String>,
}

impl Supervisor {
    /// Wakes `waker` when a router's role or [`failure`](Self::failure) may have changed.
    pub fn start(waker: Waker) -> Self {
        let state = Arc::default();
        let watched = Arc::downgrade(&state);
        thread::spawn(move || watch(&watched, &waker));
        Self(state)
    }

    pub fn publish(&self, groups: &HaGroups) -> Result<()> {
        groups.save()?;
        self.0.lock().needed_at = groups.settings.election_ip.filter(|_| !groups.elections.is_empty());
        Ok(())
    }

    /// Why no elector runs, if one should.
    pub fn failure(&self) -> Option<String> {
        self.0.lock().failure.clone()
    }
}

fn watch(state: &Weak<Mutex<State>>, waker: &Waker) {
    let mut seen = (None, String::new());
    while let Some(state) = state.upgrade() {
        let needed_at = state.lock().needed_at;
        let failure = needed_at.and_then(|ip| ensure_elector(ip).err()).map(|error| error.to_string());
        state.lock().failure.clone_from(&failure);
        let news = (failure, state_dir::read(state_dir::ROLE_CHANGES));
        if news != seen {
            seen = news;
            waker.wake();
        }
        thread::sleep(POLL_INTERVAL);
    }
}

fn ensure_elector(ip: IpAddr) -> Result<()> {
    let lock = File::create(state_dir::path("elector.lock")).to(|| "open the elector's lock")?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    // Bound here, where a failure can be reported to the server.
    let socket = UdpSocket::bind((ip, heartbeat::PORT))
        .to(|| format!("use UDP port {} of {ip}, this host's election address", heartbeat::PORT))?;
    // The child inherits both, so the lock lasts exactly as long as it does. A process group of its own spares it
    // the signals that are meant for the agent.
    let mut elector = Command::new("/proc/self/exe");
    elector.arg0("baryon").arg("elector").process_group(0);
    elector.args(baryon_telemetry::log::is_json().then_some("--log-json"));
    elector.stdin(OwnedFd::from(socket)).stdout(lock);
    let mut elector = elector.spawn().to(|| "start the elector")?;
    thread::spawn(move || elector.wait());
    Ok(())
}

//! The server's side of the [protocol](baryon_protocol): streams plans to agents and drivers, and takes their reports.
//!
//! It knows nothing of HTTP. Each kind of consumer has one thread that follows the store and works out who needs to
//! hear of each change, so a change costs nothing for the hosts that it does not concern.

mod agent;
mod credential;
mod dispatcher;
mod driver;
mod line;
mod liveness;
mod mechanism;
mod presence;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use baryon_config::ServerSettings;
use baryon_model::{CredentialRole, Snapshot, Software};
use baryon_plan::{Drivers, Hosts};
use baryon_protocol::{Announcement, VERSION};
use baryon_rules::{Command, Request};
pub use credential::digest;
use dispatcher::Dispatcher;
pub use driver::DriverHealth;
use tokio::task::JoinSet;

pub type Store = baryon_store::Store<baryon_rules::Engine>;

/// Lines of JSON. It ends if its reader falls far behind, or its credential is revoked.
pub type Stream = tokio::sync::mpsc::Receiver<bytes::Bytes>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Unauthorized(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Unavailable(String),
}

#[derive(Clone)]
pub struct Watch {
    store: Store,
    hosts: Dispatcher,
    drivers: Dispatcher,
    down_time: Duration,
    _tasks: Arc<JoinSet<()>>,
}

impl Watch {
    /// Starts the threads and tasks behind it, which end when its last clone is dropped.
    pub fn start(store: Store, settings: Arc<ServerSettings>) -> std::io::Result<Self> {
        let planner = Hosts { dns_domain: settings.networking.dns_domain.clone() };
        let hosts = Dispatcher::start(store.clone(), planner, CredentialRole::Agent)?;
        let drivers = Dispatcher::start(store.clone(), Drivers, CredentialRole::Driver)?;
        tokio::spawn(mechanism::keep_time(store.clone(), Arc::downgrade(&drivers.presence)));
        let (watched, down_time) = (store.clone(), settings.networking.agent_down_time);
        let mut tasks = JoinSet::new();
        tasks.spawn(async move { watched.while_leading(|| liveness::check(&watched, down_time)).await });
        tasks.spawn(driver::share_presence(store.clone(), drivers.presence.clone()));
        Ok(Self { store, hosts, drivers, down_time, _tasks: Arc::new(tasks) })
    }

    /// Waits until plans can no longer be sent. The server must not go on as if all were well.
    pub async fn failure(&self) {
        tokio::select! {
        () = self.hosts.ended() => {}
        () = self.drivers.ended() => {}
        }
    }

    async fn submit(&self, command: Command) -> Result<Arc<Snapshot>, Refusal> {
        let done = self.store.submit(Request::system(command)).await;
        done.map(|done| done.snapshot).map_err(|failure| Refusal::Unavailable(failure.to_string()))
    }
}

/// What a consumer is, if the server can work with it.
fn accept(versions: &[u32], announcement: Announcement) -> Result<Software, Refusal> {
    if !versions.contains(&VERSION) {
        let cause = format!("this server speaks version {VERSION} of the protocol, which `versions` lacks");
        return Err(Refusal::Invalid(cause));
    }
    Software::try_from(announcement).map_err(|cause| Refusal::Invalid(cause.0))
}

//! A short, blocking visit to Open vSwitch's database.

use std::time::Duration;

use baryon_host_kernel::{Context, Error, Result, on_own_thread};
use baryon_ovsdb::{Client, Endpoint};

#[derive(Debug, Clone)]
pub struct Database(Endpoint);

impl Database {
    /// `connection` is like `unix:/run/openvswitch/db.sock`.
    pub fn new(connection: &str) -> Result<Self> {
        Ok(Self(Endpoint {
            probe_interval: Duration::from_secs(10),
            ..connection.parse().map_err(from_ovsdb)?
        }))
    }

    /// Runs on a thread of its own, because the caller's may belong to a runtime already.
    pub fn session<T: Send>(
        &self,
        work: impl AsyncFnOnce(&mut Client) -> Result<T, SessionError> + Send,
    ) -> Result<T> {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let session = async { work(&mut Client::connect(&self.0, "Open_vSwitch").await?).await };
            runtime.to(|| "start a runtime")?.block_on(session).map_err(|SessionError(error)| error)
        };
        on_own_thread(run)
    }
}

/// Lets the work of a session use `?` on the errors of both the database and the host.
pub struct SessionError(Error);

impl From<Error> for SessionError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<baryon_ovsdb::Error> for SessionError {
    fn from(error: baryon_ovsdb::Error) -> Self {
        Self(from_ovsdb(error))
    }
}

fn from_ovsdb(error: baryon_ovsdb::Error) -> Error {
    Error::Program { program: "Open vSwitch", message: error.to_string() }
}

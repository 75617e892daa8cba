//! A short, blocking visit to Open vSwitch's database.

use std::time::Duration;

use baryon_host_kernel::{Context, Error, Result, on_own_thread};
use baryon_ovsdb::{Client, Endpoint};
use derive_more::From;

#[derive(Debug, Clone)]
pub struct Database(Endpoint);

impl Database {
    /// `connection` is like `unix:/run/openvswitch/db.sock`.
    pub fn new(connection: &str) -> Result<Self> {
        let endpoint = connection.parse().map_err(SessionError::Database)?;
        Ok(Self(Endpoint { probe_interval: Duration::from_secs(10), ..endpoint }))
    }

    /// Runs on a thread of its own, because the caller's may belong to a runtime already.
    pub fn session<T: Send>(
        &self,
        work: impl AsyncFnOnce(&mut Client) -> Result<T, SessionError> + Send,
    ) -> Result<T> {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let session = async { work(&mut Client::connect(&self.0, "Open_vSwitch").await?).await };
            Ok(runtime.to(|| "start a runtime")?.block_on(session)?)
        };
        on_own_thread(run)
    }
}

/// Lets the work of a session use `?` on the errors of both the database and the host.
#[derive(From)]
pub enum SessionError {
    Host(Error),
    Database(baryon_ovsdb::Error),
}

impl From<SessionError> for Error {
    fn from(error: SessionError) -> Self {
        match error {
            SessionError::Host(error) => error,
            SessionError::Database(error) => {
                Self::Program { program: "Open vSwitch", message: error.to_string() }
            }
        }
    }
}

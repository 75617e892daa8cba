//! A short, blocking visit to Open vSwitch's database.

use std::time::Duration;

use baryon_ovsdb::{Client, Endpoint};

use crate::kernel::on_own_thread;
use crate::{Context, Error, Result};

#[derive(Debug, Clone)]
pub struct Database(Endpoint);

impl Database {
    /// `connection` is like `unix:/run/openvswitch/db.sock`.
    pub fn new(connection: &str) -> Result<Self> {
        Ok(Self(Endpoint { probe_interval: Duration::from_secs(10), ..connection.parse()? }))
    }

    /// Runs on a thread of its own, because the caller's may belong to a runtime already.
    pub fn session<T: Send>(&self, work: impl AsyncFnOnce(&mut Client) -> Result<T> + Send) -> Result<T> {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let session = async { work(&mut Client::connect(&self.0, "Open_vSwitch").await?).await };
            runtime.to(|| "start a runtime")?.block_on(session)
        };
        on_own_thread(run)
    }
}

impl From<baryon_ovsdb::Error> for Error {
    fn from(error: baryon_ovsdb::Error) -> Self {
        Self::Program { program: "Open vSwitch", message: error.to_string() }
    }
}

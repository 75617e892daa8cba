//! Where the server keeps its records, and how it works with the servers that share them.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::{Database, Http};
use crate::key::keys;
use crate::reader::Reader;
use crate::{Result, machine};

keys! {
    Storage {
        /// The directory for the database and for generated credentials.
        state_path: PathBuf = "`/var/lib/baryon` for root, else `$XDG_STATE_HOME/baryon`",
            computed(machine::state_path);
        /// The database, as a SQLAlchemy URL: SQLite, PostgreSQL or MariaDB.
        connection: Database = "sqlite:///$state_path/baryon.db", section("database");
        /// Use a MariaDB or MySQL whose `innodb_flush_log_at_trx_commit` is 0 or 2. If all of its nodes crash at once,
        /// the changes of their last second are lost, although they were answered.
        allow_unflushed_commits: bool = "false", section("baryon");
        /// Days for which the history of each change is kept. 0 keeps none.
        history_days: u16 = "30", section("baryon");
        /// MiB of history for each project. Past that, its oldest changes go.
        history_project_mib: u32 = "1024", section("baryon");
        /// The address at which other servers reach this one. If empty, `bind_host`, or else the address from
        /// which it reaches the database.
        peer_host: Option<IpAddr> = "", section("baryon");
        /// The port for other servers. 0 picks a free one. With SQLite, none is opened.
        peer_port: u16 = "9695", section("baryon");
        /// Seconds after which the others take over from a leading server that has gone silent.
        lease_time: Duration = "5", section("baryon");
    }
}

impl Storage {
    pub(super) fn finish(&mut self, reader: &Reader, http: &Http) -> Result<()> {
        reader.refuse_if(self.lease_time.as_secs() == 0, "baryon", "lease_time", "must be at least 1")?;
        let is_any = self.peer_host.is_some_and(|host| host.is_unspecified());
        reader.refuse_if(is_any, "baryon", "peer_host", "must be one address, for other servers to dial")?;
        // An API on loopback sits behind a local proxy, and says nothing of where the others can reach it.
        let bound = http.bind_host.parse::<IpAddr>().ok().filter(|ip| !ip.is_unspecified());
        let is_local = self.connection.is_on_loopback();
        self.peer_host = self.peer_host.or(bound.filter(|ip| is_local || !ip.is_loopback()));
        Ok(())
    }
}

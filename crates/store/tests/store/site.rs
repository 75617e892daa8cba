//! One empty database, and the servers that open it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use baryon_config::{ServerSettings, Storage};
use baryon_lab::{Relay, SqlServer};
use tempfile::TempDir;

use crate::counters::{Counters, Step};

pub type Store = baryon_store::Store<Counters>;

pub enum Backend {
    Sqlite,
    Servers(Vec<SqlServer>),
}

pub struct Site<'a> {
    pub nodes: &'a [SqlServer],
    name: String,
    directory: TempDir,
    /// Each server goes to the next node.
    opened: AtomicUsize,
}

impl<'a> Site<'a> {
    pub fn new(backend: &'a Backend) -> Self {
        static SITES: AtomicUsize = AtomicUsize::new(0);
        let nodes = if let Backend::Servers(nodes) = backend { &nodes[..] } else { &[] };
        let name = format!("site{}", SITES.fetch_add(1, Relaxed));
        if let Some(node) = nodes.first() {
            node.create(&name);
        }
        for node in nodes.iter().skip(1) {
            node.sql("", "SET wsrep_sync_wait = 1; SELECT 1");
        }
        Self { nodes, name, directory: TempDir::new().unwrap(), opened: AtomicUsize::new(0) }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn storage(&self) -> Storage {
        match self.next_node() {
            Some(node) => self.storage_on(node),
            None => storage(&format!("sqlite:///{}", self.path("baryon.db").display())),
        }
    }

    pub fn storage_on(&self, node: &SqlServer) -> Storage {
        storage(&node.url_through(node.entrance(), &self.name))
    }

    pub async fn open(&self) -> Store {
        Store::open(&self.storage(), Counters).await.unwrap()
    }

    pub async fn open_behind_relay(&self) -> (Store, Relay) {
        let node = self.next_node().unwrap();
        let relay = Relay::to([node.entrance()]);
        (Store::open(&storage(&node.url_through(relay.address, &self.name)), Counters).await.unwrap(), relay)
    }

    /// Why the store does not open.
    pub async fn refusal(&self) -> String {
        Store::open(&self.storage(), Counters).await.err().expect("a refusal").to_string()
    }

    /// Goes behind the servers' backs.
    pub fn sql(&self, sql: &str) {
        match self.nodes {
            [] => rusqlite::Connection::open(self.path("baryon.db")).unwrap().execute_batch(sql).unwrap(),
            [only] => drop(only.sql(&self.name, sql)),
            // A lease that is renewed on another node can win against this.
            [first, ..] => baryon_lab::eventually("the SQL has run", || {
                first.try_sql(&self.name, &format!("SET wsrep_sync_wait = 7; {sql}")).is_ok()
            }),
        }
    }

    fn next_node(&self) -> Option<&SqlServer> {
        self.nodes.iter().cycle().nth(self.opened.fetch_add(1, Relaxed))
    }
}

pub fn storage(url: &str) -> Storage {
    let (connection, lease_time) = (url.parse().unwrap(), Duration::from_secs(2));
    Storage { connection, lease_time, peer_port: 0, ..ServerSettings::default().storage }
}

/// Runs a step that must succeed.
pub async fn step(store: &Store, step: Step) -> u64 {
    store.submit(step).await.unwrap_or_else(|failure| panic!("{failure}")).output
}

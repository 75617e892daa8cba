//! Sees ports arrive in a northbound database, as any client of it would.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use baryon_lab::WAIT_TIMEOUT;
use baryon_ovsdb::{Client, Monitor};

const TABLE: &str = "Logical_Switch_Port";

#[derive(Clone, Default)]
pub struct Watcher(Arc<(Mutex<HashSet<String>>, Condvar)>);

impl Watcher {
    pub fn start(address: &str) -> Self {
        let (watcher, address) = (Self::default(), address.to_owned());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let follower = watcher.clone();
        // It ends with the database. If that is too soon, a port never arrives.
        thread::spawn(move || runtime.block_on(follower.follow(&address)));
        watcher
    }

    pub fn await_ports(&self, ids: &[String]) {
        let (names, news) = &*self.0;
        for id in ids {
            let waited =
                news.wait_timeout_while(names.lock().unwrap(), WAIT_TIMEOUT, |names| !names.contains(id));
            assert!(!waited.unwrap().1.timed_out(), "port {id} never reached OVN");
        }
    }

    async fn follow(&self, address: &str) -> baryon_ovsdb::Result<()> {
        let (names, news) = &*self.0;
        let mut client = Client::connect(&address.parse()?, "OVN_Northbound").await?;
        client.monitor([Monitor::new(TABLE, ["name"])]).await?;
        loop {
            client.changed().await?;
            let changes = client.take_changes()?;
            let rows = changes.iter().filter_map(|change| client.replica().row(TABLE, change.uuid));
            names.lock().unwrap().extend(rows.filter_map(|row| row["name"].as_str()).map(String::from));
            news.notify_all();
        }
    }
}

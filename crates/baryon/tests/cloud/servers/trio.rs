//! Three servers on one database. `TRIO_BINARIES=old/baryon:new/baryon` has them run other builds, in turn.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs, thread};

use baryon_lab::{Api, Process, Relay, Reply, Server, SqlServer, eventually, find_program, wait_for};

use crate::BARYON;

pub const LEASE: Duration = Duration::from_secs(2);

pub struct Trio<'a> {
    pub servers: Vec<Server>,
    /// Each server's way to the database. On Galera, each prefers another node.
    pub relays: Vec<Relay>,
    pub nodes: &'a [SqlServer],
    database: String,
}

impl<'a> Trio<'a> {
    pub fn start(nodes: &'a [SqlServer], config: &str) -> Self {
        let binaries = env::var("TRIO_BINARIES").unwrap_or(BARYON.into());
        Self::start_with(&Vec::from_iter(binaries.split(':').map(Path::new)), nodes, config)
    }

    pub fn start_with(binaries: &[&Path], nodes: &'a [SqlServer], config: &str) -> Self {
        static TRIOS: AtomicUsize = AtomicUsize::new(0);
        let database = format!("neutron{}", TRIOS.fetch_add(1, Relaxed));
        nodes[0].create(&database);
        nodes.iter().skip(1).for_each(|node| drop(node.sql("", "SET wsrep_sync_wait = 1; SELECT 1")));
        let relay =
            |first| Relay::to(nodes.iter().cycle().skip(first).take(nodes.len()).map(|node| node.address));
        let relays = Vec::from_iter((0..3).map(relay));
        let start = |relay: &Relay, binary: &Path| {
            let (url, lease) = (nodes[0].url_through(relay.address, &database), LEASE.as_secs());
            let shared =
                format!("[database]\nconnection = {url}\n[baryon]\nlease_time = {lease}\ndrain_time = 1");
            Server::builder(binary).config(&shared).config(config).start()
        };
        let servers = thread::scope(|scope| {
            let places = relays.iter().zip(binaries.iter().cycle());
            let starting = Vec::from_iter(places.map(|(relay, binary)| scope.spawn(|| start(relay, binary))));
            starting.into_iter().map(|server| server.join().unwrap()).collect()
        });
        Self { servers, relays, nodes, database }
    }

    pub fn urls(&self) -> Vec<String> {
        self.servers.iter().map(Server::url).collect()
    }

    /// The place of a server that says that it leads. All must be running.
    pub fn leader(&self) -> usize {
        wait_for("a server leads", || self.servers.iter().position(|server| leads(&server.api)))
    }

    /// A load balancer in front of them, with the settings that the manual gives, but for quicker checks.
    pub fn haproxy(&self, address: SocketAddr) -> Process {
        let mut config = format!(
            "defaults\n mode http\n option redispatch 1\n timeout connect 5s\n timeout client 60s\n timeout server 60s\n\
             listen network\n bind {address}\n balance roundrobin\n option httpchk GET /healthcheck\n\
              timeout check 5s\n default-server check inter 200ms fall 2 rise 1\n"
        );
        for (number, server) in self.servers.iter().enumerate() {
            config += &format!(" server baryon{number} {}\n", server.address());
        }
        let directory = self.servers[0].state_path();
        fs::write(directory.join("haproxy.cfg"), config).unwrap();
        let mut command = Command::new(find_program("haproxy").unwrap());
        command.args(["-db", "-n", "100", "-f"]).arg(directory.join("haproxy.cfg"));
        let haproxy = Process::spawn(command, directory.join("haproxy.log"));
        let api = Api::new(&format!("http://{address}"));
        eventually("HAProxy answers", || {
            Reply::to(api.request("GET", "/")).is_ok_and(|reply| reply.status == 200)
        });
        haproxy
    }

    /// Goes behind the servers' backs.
    pub fn sql(&self, sql: &str) -> String {
        wait_for("the SQL has run", || self.nodes[0].try_sql(&self.database, sql).ok())
    }
}

fn leads(api: &Api) -> bool {
    Reply::to(api.request("GET", "/healthcheck")).is_ok_and(|reply| reply.body["leading"] == true)
}

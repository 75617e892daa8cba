//! Private database servers on loopback: PostgreSQL, MariaDB and Galera, as Debian installs them, and the rig's MySQL.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::thread;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::require::met;
use crate::{
    Process, SEARCH_PATH, find_program, loopback_address, output_of, read_log, show_on_failure, wait_for,
};

/// With every character that a URL treats specially.
const PASSWORD: &str = "p@ss/w?rd#:%";
const ESCAPED_PASSWORD: &str = "p%40ss%2Fw%3Frd%23%3A%25";

const GALERA_LIBRARY: &str = "/usr/lib/galera/libgalera_smm.so";

/// Neither database runs as root.
const NOBODY: u32 = 65534;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Product {
    Postgres,
    MariaDb,
    /// Three nodes of MariaDB.
    Galera,
    MySql,
}

/// One server, or one node. It is as durable as in production.
pub struct SqlServer {
    pub product: Product,
    pub address: SocketAddr,
    process: Mutex<Option<Process>>,
    /// For Galera, the nodes of the cluster.
    nodes: Vec<SocketAddr>,
    pooler: Option<(SocketAddr, Process)>,
    directory: TempDir,
}

impl Product {
    /// As [`require`](crate::require).
    #[track_caller]
    #[must_use = "return from the test if this is false"]
    pub fn require(self) -> bool {
        let is_installed = match self {
            Self::Postgres => postgres_programs().is_some(),
            Self::MariaDb => find_program("mariadbd").is_some(),
            Self::Galera => find_program("mariadbd").is_some() && Path::new(GALERA_LIBRARY).exists(),
            Self::MySql => mysqld().exists() && find_program("mariadb").is_some(),
        };
        met(is_installed.then_some(()).ok_or_else(|| format!("{self:?} is not installed")))
    }

    /// Starts its one server, or its three nodes.
    pub fn start(self) -> Vec<SqlServer> {
        let addresses =
            Vec::from_iter((0..if self == Self::Galera { 3 } else { 1 }).map(|_| loopback_address()));
        let servers =
            Vec::from_iter(addresses.iter().map(|address| SqlServer::new(self, *address, &addresses)));
        let (first, others) = (&servers[0], &servers[1..]);
        first.initialize();
        if self == Self::Galera {
            // Nodes that start from copies of one cleanly stopped node need no state transfer.
            first.launch(&["--wsrep-new-cluster"]);
            first.process.lock().take().expect("a running node").terminate();
            for other in others {
                output_of(other.command("cp").arg("-a").arg(first.data()).arg(other.data()));
            }
            first.launch(&["--wsrep-new-cluster"]);
            thread::scope(|scope| others.iter().for_each(|other| drop(scope.spawn(|| other.launch(&[])))));
        } else {
            first.launch(&[]);
        }
        let with_password = if self == Self::Postgres { "PASSWORD" } else { "IDENTIFIED BY" };
        first.sql("", &format!("CREATE USER baryon {with_password} '{PASSWORD}'"));
        servers
    }
}

impl SqlServer {
    fn new(product: Product, address: SocketAddr, nodes: &[SocketAddr]) -> Self {
        let directory = TempDir::with_prefix("baryon-sql-").expect("a directory");
        if geteuid().is_root() {
            chown(directory.path(), Some(NOBODY), Some(NOBODY)).expect("a directory for nobody");
        }
        Self { product, address, process: Mutex::default(), nodes: nodes.into(), pooler: None, directory }
    }

    /// Puts PgBouncer before it, with that one's default of a session for each client.
    pub fn behind_pgbouncer(mut self) -> Self {
        let (own, pooler, dir) = (self.address, loopback_address(), self.directory.path());
        let config = format!(
            "[databases]\n* = host={} port={}\n[pgbouncer]\nlisten_addr = {}\nlisten_port = {}\n\
             unix_socket_dir =\nauth_type = md5\nauth_file = users\ndefault_pool_size = 50\nserver_idle_timeout = 1\n",
            own.ip(),
            own.port(),
            pooler.ip(),
            pooler.port()
        );
        fs::write(dir.join("pgbouncer.ini"), config).expect("a config file");
        fs::write(dir.join("users"), format!("\"baryon\" \"{PASSWORD}\"\n")).expect("a file of users");
        let mut command = self.command("pgbouncer");
        command.arg("pgbouncer.ini");
        let mut process = Process::spawn(command, dir.join("pgbouncer.log"));
        process.await_ready("PgBouncer listens", || std::net::TcpStream::connect(pooler).is_ok());
        self.pooler = Some((pooler, process));
        self
    }

    /// The address that clients dial.
    pub fn entrance(&self) -> SocketAddr {
        self.pooler.as_ref().map_or(self.address, |(address, _)| *address)
    }

    /// Makes an empty database, and returns its URL.
    pub fn create(&self, name: &str) -> String {
        let sql = match self.product {
            Product::Postgres => format!("CREATE DATABASE {name} OWNER baryon"),
            _ => format!("CREATE DATABASE {name}; GRANT ALL ON {name}.* TO baryon"),
        };
        self.sql("", &sql);
        self.url_through(self.address, name)
    }

    /// A database's URL as an operator of Neutron would have it, with a proxy's address.
    pub fn url_through(&self, address: SocketAddr, name: &str) -> String {
        let place = format!("baryon:{ESCAPED_PASSWORD}@{address}/{name}");
        match self.product {
            Product::Postgres => format!("postgresql+psycopg2://{place}?client_encoding=utf8"),
            _ => format!("mysql+pymysql://{place}?charset=utf8"),
        }
    }

    /// Runs SQL as the administrator, in a database or in none, and returns what it printed.
    #[track_caller]
    pub fn sql(&self, database: &str, sql: &str) -> String {
        self.try_sql(database, sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub fn try_sql(&self, database: &str, sql: &str) -> Result<String, String> {
        let mut client = self.command(if self.product == Product::Postgres { "psql" } else { "mariadb" });
        if self.product == Product::Postgres {
            let database = if database.is_empty() { "postgres" } else { database };
            client.args(["-XqAt", "-U", "postgres", "-d", database, "-c", sql]);
            client.arg("-h").arg(self.directory.path()).arg(format!("--port={}", self.address.port()));
        } else {
            client.args(["--no-defaults", "-BN", "-u", "root", "-e", sql, &self.path_option("socket")]);
            client.args(Some(database).filter(|name| !name.is_empty()));
        }
        let Output { status, stdout, stderr } = client.output().expect("the database's client");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if status.success() { Ok(text(&stdout)) } else { Err(text(&stderr)) }
    }

    /// Ends it as a crash would.
    pub fn kill(&self) {
        let Some(mut process) = self.process.lock().take() else { return };
        if self.product == Product::Postgres && process.exit_status().is_none() {
            // This ends its workers too, at once and with nothing written.
            let _ = kill_process(Pid::from_raw(process.pid().cast_signed()).expect("a pid"), Signal::QUIT);
            wait_for("PostgreSQL ends", || process.exit_status());
        }
    }

    /// Starts it again after [`Self::kill`], and waits until it answers. A node needs the others to be up.
    pub fn start(&self) {
        if self.product != Product::Galera {
            return self.launch(&[]);
        }
        let mut recovery = self.server_command();
        let log = recovery.arg("--wsrep-recover").output().expect("a recovery").stderr;
        let log = String::from_utf8_lossy(&log);
        let position =
            log.rsplit_once("Recovered position: ").and_then(|(_, rest)| rest.split_whitespace().next());
        let position = position.unwrap_or_else(|| panic!("the node found no position: {log}"));
        self.launch(&[&format!("--wsrep-start-position={position}")]);
    }

    pub fn log(&self) -> String {
        read_log(&self.log_path())
    }

    fn initialize(&self) {
        if self.product == Product::Postgres {
            let options = "--no-sync -U postgres -E UTF8 --locale=C --auth-local=trust --auth-host=md5";
            output_of(self.command("initdb").args(options.split(' ')).arg(self.data()));
        } else if self.product == Product::MySql {
            output_of(self.server_command().arg("--initialize-insecure"));
        } else {
            let mut install = self.command("mariadb-install-db");
            install.args(["--no-defaults", "--skip-test-db", "--auth-root-authentication-method=normal"]);
            output_of(install.args([&*self.path_option("datadir"), "--innodb-log-file-size=48M"]));
        }
    }

    fn launch(&self, options: &[&str]) {
        let mut command = self.server_command();
        command.args(options);
        let mut process = Process::spawn(command, self.log_path());
        let mut await_answer = |what, probe, ready| {
            process.await_ready(what, || self.try_sql("", probe).is_ok_and(|it| it.ends_with(ready)));
        };
        let state = "SHOW STATUS LIKE 'wsrep_local_state_comment'";
        if self.product == Product::Galera {
            // Starting and catching up each take their time on a busy machine.
            await_answer("the node answers", state, "");
            await_answer("the node has caught up", state, "Synced");
        } else {
            await_answer("the database answers", "SELECT 'ready'", "ready");
        }
        *self.process.lock() = Some(process);
    }

    fn server_command(&self) -> Command {
        let (ip, port) = (self.address.ip(), self.address.port());
        if self.product == Product::Postgres {
            let mut postgres = self.command("postgres");
            postgres.arg("-D").arg(self.data()).arg("-k").arg(self.directory.path());
            // SCRAM's key stretching takes a debug build a tenth of a second for each connection.
            postgres.args(["-h", &ip.to_string(), "-p", &port.to_string(), "--password_encryption=md5"]);
            return postgres;
        }
        let mut mariadb =
            if self.product == Product::MySql { Command::new(mysqld()) } else { self.command("mariadbd") };
        mariadb.args(["--no-defaults", "--skip-name-resolve", "--innodb-log-file-size=48M"]);
        mariadb.args([self.path_option("datadir"), self.path_option("socket")]);
        mariadb.args([format!("--bind-address={ip}"), format!("--port={port}")]);
        if self.product == Product::MySql {
            // Without TLS, so that a relay can see the commits. The rig may be in a home that nobody else can enter.
            mariadb
                .args(["--mysqlx=OFF", "--performance-schema=OFF", "--tls-version="])
                .args(geteuid().is_root().then_some("--user=root"));
        }
        if self.product == Product::Galera {
            let nodes = Vec::from_iter(self.nodes.iter().map(|node| node.ip().to_string())).join(",");
            mariadb.args(["--wsrep-on=ON", "--binlog-format=ROW", "--innodb-autoinc-lock-mode=2"]).args([
                format!("--wsrep-provider={GALERA_LIBRARY}"),
                format!("--wsrep-cluster-address=gcomm://{nodes}"),
                format!("--wsrep-cluster-name=baryon-{}", self.nodes[0].port()),
                format!("--wsrep-node-address={ip}"),
                format!(
                    "--wsrep-provider-options=gmcast.listen_addr=tcp://{ip}:4567;ist.recv_bind={ip};\
                     gcache.size=64M;evs.suspect_timeout=PT3S;pc.announce_timeout=PT1S"
                ),
            ]);
        }
        mariadb
    }

    fn command(&self, program: &str) -> Command {
        let own = postgres_programs().map(|directory| directory.join(program)).filter(|path| path.exists());
        let mut command = Command::new(own.unwrap_or(program.into()));
        command.env_clear().env("PATH", &*SEARCH_PATH).current_dir(self.directory.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn path_option(&self, name: &str) -> String {
        format!("--{name}={}", self.directory.path().join(name).display())
    }

    fn data(&self) -> PathBuf {
        self.directory.path().join("datadir")
    }

    fn log_path(&self) -> PathBuf {
        self.directory.path().join("log")
    }
}

impl Drop for SqlServer {
    fn drop(&mut self) {
        show_on_failure(&format!("{:?} at {}", self.product, self.address), &self.log_path());
        self.kill();
    }
}

fn mysqld() -> PathBuf {
    crate::rig_home().unwrap_or_default().join("mysql/bin/mysqld")
}

/// Debian keeps them off the `PATH`, in a directory for each version.
fn postgres_programs() -> Option<PathBuf> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian =
        versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists()).max();
    debian.or_else(|| Some(find_program("initdb")?.parent()?.into()))
}

//! The client against real `ovsdb-server`s.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use baryon_ovsdb::{Client, Condition, Datum, Edit, Endpoint, Error, Monitor, Mutation, Operation, Row, Tls};
use tempfile::TempDir;
use uuid::Uuid;

const SCHEMA: &str = r#"{"name": "Zoo", "version": "1.0.0", "tables": {"Animal": {"indexes": [["name"]], "columns": {
    "name": {"type": "string"},
    "legs": {"type": "integer"},
    "tame": {"type": {"key": "boolean", "min": 0, "max": 1}},
    "foods": {"type": {"key": "string", "min": 0, "max": "unlimited"}},
    "notes": {"type": {"key": "string", "value": "string", "min": 0, "max": "unlimited"}}}}}}"#;
const COLUMNS: &[&str] = &["name", "legs", "tame", "foods", "notes"];
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// A scratch directory with the schema in it.
struct Site(TempDir);

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        fs::write(site.path("schema"), SCHEMA).unwrap();
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.0).env("OVS_RUNDIR", self.0.path()).stdout(Stdio::null());
        command
    }

    fn run(&self, line: &str) {
        let output = self.command(line).output().expect("these tests need openvswitch-common");
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn serve(&self, name: &str, options: &str) -> Server {
        let line = format!(
            "ovsdb-server {name}.db --remote=punix:{name}.sock --unixctl={name}.ctl --log-file={name}.log \
             -vconsole:off -vsyslog:off {options}"
        );
        Server(self.command(line.trim()).spawn().unwrap())
    }

    fn standalone(&self, options: &str) -> Server {
        self.run("ovsdb-tool create a.db schema");
        self.serve("a", options)
    }

    fn endpoint(&self, names: &[&str]) -> Endpoint {
        let remotes = names.iter().map(|name| format!("unix:{}.sock", self.path(name).display()));
        remotes.collect::<Vec<_>>().join(",").parse().unwrap()
    }

    /// The port that the kernel gave to server `a`.
    async fn port(&self) -> String {
        let in_log = async || {
            let log = fs::read_to_string(self.path("a.log")).ok()?;
            Some(log.split_once("listening on port ")?.1.split_once('\n')?.0.to_owned())
        };
        eventually(in_log).await
    }
}

async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn connect(endpoint: &Endpoint) -> Client {
    let mut client = eventually(async || Client::connect(endpoint, "Zoo").await.ok()).await;
    client.monitor([Monitor::new("Animal", COLUMNS.iter().copied().chain(["wings"]))]).await.unwrap();
    client
}

fn animal(name: &str) -> Operation {
    Operation::insert("Animal", Uuid::new_v4(), Row::new().with("name", name))
}

#[tokio::test]
async fn replica_equals_the_database_after_each_kind_of_change() {
    let site = Site::new();
    let _server = site.standalone("");
    let mut client = connect(&site.endpoint(&["a"])).await;
    let cat = Uuid::new_v4();
    let set = |column, value: Datum| Operation::update("Animal", cat, Row::new().with(column, value));
    for step in [
        Operation::insert("Animal", cat, Row::new().with("name", "c\"a}t\\\0é")),
        set("legs", 4.into()),
        set("legs", 0.into()),
        set("tame", false.into()),
        set("tame", true.into()),
        set("tame", Datum::EMPTY),
        set("foods", Datum::set(["fish", "milk"])),
        set("foods", Datum::set(["fish"])),
        set("foods", Datum::set(["mice"])),
        set("notes", Datum::map([("a", "1"), ("b", "2")])),
        set("notes", Datum::map([("a", "3"), ("c", "4")])),
        set("notes", client.replica().schema().default_value("Animal", "notes").unwrap().clone()),
    ] {
        let outcomes =
            client.transact(&[step.clone(), Operation::select("Animal", cat, COLUMNS)]).await.unwrap();
        for &column in COLUMNS {
            assert_eq!(
                client.replica().row("Animal", cat).unwrap()[column],
                outcomes[1].rows[0][column],
                "{step:?}"
            );
        }
    }
    client.transact(&[Operation::delete("Animal", cat)]).await.unwrap();
    assert_eq!(client.replica().rows("Animal").count(), 0);
}

#[tokio::test]
async fn change_to_a_big_set_names_only_the_members_that_moved() {
    let site = Site::new();
    let _server = site.standalone("");
    let (mut writer, mut watcher) =
        (connect(&site.endpoint(&["a"])).await, connect(&site.endpoint(&["a"])).await);
    let goat = Uuid::new_v4();
    let foods = Datum::set((0..20_000).map(|n| n.to_string()));
    writer.transact(&[Operation::insert("Animal", goat, Row::new().with("foods", foods))]).await.unwrap();
    watcher.changed().await.unwrap();
    watcher.take_changes().unwrap();

    let swap = [Mutation::delete("foods", "7"), Mutation::insert("foods", "hat")];
    writer.transact(&[Operation::mutate("Animal", goat, swap)]).await.unwrap();
    watcher.changed().await.unwrap();
    let Edit::Modified { removed, added } = watcher.take_changes().unwrap().remove(0).edit else { panic!() };
    assert_eq!((&removed["foods"], &added["foods"]), (&"7".into(), &"hat".into()));
}

#[tokio::test]
async fn rejected_transaction_changes_nothing_and_names_its_cause() {
    let site = Site::new();
    let _server = site.standalone("");
    let mut client = connect(&site.endpoint(&["a"])).await;
    let needs_dog = [animal("cat"), Operation::require("Animal", Condition::equals("name", "dog"))];
    let error = client.transact(&needs_dog).await.unwrap_err();
    assert!(matches!(error, Error::Rejected { operation: Some(1), .. }), "{error}");
    let error = client.transact(&[animal("dog"), animal("dog")]).await.unwrap_err();
    assert!(error.to_string().starts_with("constraint violation"), "{error}");
    assert_eq!(client.replica().rows("Animal").count(), 0);

    client.transact(&[animal("dog")]).await.unwrap();
    client.transact(&needs_dog).await.unwrap();
}

#[tokio::test]
async fn frozen_server_is_given_up_and_an_idle_one_is_not() {
    let site = Site::new();
    let server = site.standalone("--remote=ptcp:0:127.0.0.1");
    let endpoint = format!("tcp:127.0.0.1:{}", site.port().await).parse().unwrap();
    let mut client = connect(&Endpoint { probe_interval: Duration::from_secs(2), ..endpoint }).await;
    assert!(tokio::time::timeout(Duration::from_secs(5), client.changed()).await.is_err());

    site.run(&format!("kill -STOP {}", server.0.id()));
    assert!(client.changed().await.unwrap_err().to_string().contains("echo"));
}

#[tokio::test]
async fn tls_trusts_the_given_authority_alone() {
    let site = Site::new();
    site.run("ovs-pki --dir=pki --log=pki.log init");
    site.run("ovs-pki --dir=pki --log=pki.log --batch req+sign server switch");
    site.run("ovs-pki --dir=pki --log=pki.log --batch req+sign client switch");
    let _server = site.standalone(
        "--remote=pssl:0:127.0.0.1 -p server-privkey.pem -c server-cert.pem -C pki/switchca/cacert.pem",
    );
    let endpoint: Endpoint = format!("ssl:127.0.0.1:{}", site.port().await).parse().unwrap();
    let trusting = |authority: &str| {
        let authority = site.path(&format!("pki/{authority}/cacert.pem"));
        let tls = Tls::load(&site.path("client-privkey.pem"), &site.path("client-cert.pem"), &authority);
        Endpoint { tls: Some(tls.unwrap()), ..endpoint.clone() }
    };

    let herd: Vec<_> = (0..2000).map(|n| animal(&n.to_string())).collect();
    let mut client = connect(&trusting("switchca")).await;
    client.transact(&herd).await.unwrap();
    assert_eq!(client.replica().rows("Animal").count(), 2000);

    let error = Client::connect(&trusting("controllerca"), "Zoo").await.err().unwrap();
    assert!(error.to_string().contains("invalid peer certificate"), "{error}");
    let missing = Path::new("/nonexistent.pem");
    assert!(Tls::load(missing, missing, missing).unwrap_err().to_string().contains("/nonexistent.pem"));
}

#[tokio::test]
async fn client_follows_the_leader_of_a_cluster() {
    let site = Site::new();
    site.run("ovsdb-tool --election-timer=3000 create-cluster a.db schema unix:a.raft");
    site.run("ovsdb-tool join-cluster b.db Zoo unix:b.raft unix:a.raft");
    site.run("ovsdb-tool join-cluster c.db Zoo unix:c.raft unix:a.raft");
    let _servers = ["a", "b", "c"].map(|name| site.serve(name, ""));
    for follower in ["b", "c"] {
        let error = async || Client::connect(&site.endpoint(&[follower]), "Zoo").await.err();
        eventually(async || error().await.filter(|error| error.to_string().contains("does not lead"))).await;
    }
    let cluster = site.endpoint(&["c", "b", "a"]);
    let mut client = connect(&cluster).await;
    assert_eq!(client.remote(), &cluster.remotes[2]);
    client.transact(&[animal("cat")]).await.unwrap();
    client.take_changes().unwrap();

    site.run(&format!(
        "ovs-appctl -t {} cluster/failure-test transfer-leadership",
        site.path("a.ctl").display()
    ));
    assert!(client.changed().await.is_err());
    let mut client = connect(&cluster).await;
    assert_ne!(client.remote(), &cluster.remotes[2]);
    client.transact(&[animal("dog")]).await.unwrap();
    assert_eq!(client.replica().rows("Animal").count(), 2);
}

#[test]
fn bad_address_is_named() {
    for address in ["", "tcp:127.0.0.1", "http://localhost:6641", "unix:"] {
        assert_eq!(address.parse::<Endpoint>().unwrap_err(), Error::BadRemote(address.into()));
    }
    assert_eq!("ssl:[::1]:6641, unix:/a".parse::<Endpoint>().unwrap().remotes.len(), 2);
}

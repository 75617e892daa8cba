//! A real northbound database, and what an operator or an accident can do to it.

use std::collections::HashMap;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use baryon_ovn::Table;
use baryon_ovsdb::{Atom, Client, Datum, Endpoint, Error, Monitor, Mutation, Operation, Row};
use fastrand::Rng;
use serde_json::Value;
use tempfile::TempDir;
use uuid::Uuid;

pub struct Database {
    pub endpoint: Endpoint,
    client: Client,
    server: Child,
    directory: TempDir,
}

impl Database {
    pub async fn start() -> Self {
        Self::start_with(|_| {}).await
    }

    /// With a change to OVN's schema.
    pub async fn start_with(alter: impl FnOnce(&mut Value)) -> Self {
        let directory = TempDir::new().unwrap();
        let schema = std::fs::read("/usr/share/ovn/ovn-nb.ovsschema").expect("these tests need ovn-central");
        let mut schema: Value = serde_json::from_slice(&schema).unwrap();
        alter(&mut schema);
        std::fs::write(directory.path().join("schema"), schema.to_string()).unwrap();
        let command = |program| {
            let mut command = Command::new(program);
            command.current_dir(&directory).env("OVS_RUNDIR", directory.path());
            command
        };
        assert!(command("ovsdb-tool").args(["create", "nb.db", "schema"]).status().unwrap().success());
        let options =
            ["nb.db", "--remote=punix:nb.sock", "--unixctl=nb.ctl", "-vconsole:off", "-vsyslog:off"];
        let server = command("ovsdb-server").args(options).spawn().unwrap();

        let endpoint: Endpoint = format!("unix:{}/nb.sock", directory.path().display()).parse().unwrap();
        let start = Instant::now();
        let mut client = loop {
            match Client::connect(&endpoint, "OVN_Northbound").await {
                Ok(client) => break client,
                Err(error) => assert!(start.elapsed() < Duration::from_secs(60), "{error}"),
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        };
        let whole = |table: Table| {
            let columns = schema["tables"][table.as_str()]["columns"].as_object().unwrap().keys();
            Monitor::new(table.as_str(), columns.map(|column| &*column.clone().leak()))
        };
        client.monitor(Table::ALL.iter().copied().map(whole)).await.unwrap();
        Self { endpoint, client, server, directory }
    }

    /// Runs `ovn-nbctl` with these words, and returns what it printed.
    #[track_caller]
    pub fn nbctl(&self, words: &str) -> String {
        let database = format!("--db={}", self.endpoint.remotes[0]);
        let output = Command::new("ovn-nbctl").arg(database).args(words.split_whitespace()).output().unwrap();
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    /// The size of its log, which grows with every write.
    pub fn size(&self) -> u64 {
        self.directory.path().join("nb.db").metadata().unwrap().len()
    }

    /// Every column of every row, in a form that is the same whatever the rows' UUIDs are.
    pub async fn contents(&mut self) -> Vec<String> {
        self.client.transact(&[]).await.unwrap();
        let replica = self.client.replica();
        let rows = Table::ALL.iter().flat_map(|table| replica.rows(table.as_str()));
        let rows: HashMap<Uuid, &Row> = rows.collect();
        let mut contents: Vec<_> = rows.values().map(|row| describe(row, &rows)).collect();
        contents.sort();
        contents
    }

    pub async fn wipe(&mut self) {
        let tables = Table::ALL.iter().map(|table| table.as_str()).chain(["NB_Global"]);
        self.client
            .transact(&Vec::from_iter(tables.map(|table| Operation::delete(table, ..))))
            .await
            .unwrap();
    }

    /// Deletes, alters, copies or misplaces a random row.
    pub async fn damage(&mut self, random: &mut Rng) {
        loop {
            self.client.transact(&[]).await.unwrap();
            let Some(operation) = self.mishap(random) else { continue };
            match self.client.transact(&[operation]).await {
                Err(Error::Rejected { .. }) => continue,
                done => break drop(done.unwrap()),
            }
        }
    }

    fn mishap(&self, random: &mut Rng) -> Option<Operation> {
        let table = *random.choice(Table::ALL)?;
        let Some((uuid, row)) = self.any_row(table, random) else {
            let stray = Row::new().with("name", format!("neutron-{}", Uuid::from_u128(random.u128(..))));
            return Some(Operation::insert(Table::Switch.as_str(), Uuid::new_v4(), stray));
        };
        let (name, list) = (table.as_str(), random.choice(Vec::from_iter(table.lists())));
        Some(match random.u8(..6) {
            0 => Operation::delete(name, uuid),
            1 => {
                let members = Datum::set(row[list?.column].uuids().filter(|_| random.bool()));
                Operation::mutate(name, uuid, [Mutation::delete(list?.column, members)])
            }
            2 => {
                let (member, _) = self.any_row(list.filter(|list| list.shared)?.member, random)?;
                Operation::mutate(name, uuid, [Mutation::insert(list?.column, member)])
            }
            3 => {
                let copy =
                    table.columns().fold(Row::new(), |copy, column| copy.with(column, row[column].clone()));
                Operation::insert(name, Uuid::new_v4(), copy)
            }
            4 => Operation::mutate(
                name,
                uuid,
                [Mutation::insert("external_ids", Datum::map([("baryon:x", "x")]))],
            ),
            _ => {
                // A row that loses what it is known by is no longer Baryon's.
                let identifies = |column| {
                    ["name", "external_ids"].contains(&column) || (table, column) == (Table::Nat, "type")
                };
                let column = random.choice(Vec::from_iter(table.columns().filter(|&it| !identifies(it))))?;
                let junk =
                    [Datum::EMPTY, "junk".into(), 7.into(), false.into(), Datum::map([("junk", "junk")])];
                Operation::update(name, uuid, Row::new().with(column, random.choice(junk)?))
            }
        })
    }

    /// Chosen by content, so that a seed gives the same row in every run.
    fn any_row(&self, table: Table, random: &mut Rng) -> Option<(Uuid, &Row)> {
        let mut rows = Vec::from_iter(self.client.replica().rows(table.as_str()));
        rows.sort_by_cached_key(|(_, row)| describe(row, &HashMap::new()));
        random.choice(rows)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn describe(row: &Row, rows: &HashMap<Uuid, &Row>) -> String {
    let atom = |atom: &Atom| match atom {
        Atom::Uuid(uuid) => {
            rows.get(uuid).map(|row| format!("({})", describe(row, rows))).unwrap_or_default()
        }
        atom => serde_json::to_string(atom).unwrap(),
    };
    let column = |(name, value): (&str, &Datum)| {
        let mut parts =
            Vec::from_iter(value.atoms().map(atom).chain(value.pairs().map(|(k, v)| format!("{k}={v}"))));
        parts.sort();
        format!("{name}: {}", parts.join(", "))
    };
    let mut columns = Vec::from_iter(row.columns().filter(|(_, value)| !value.is_empty()).map(column));
    columns.sort();
    columns.join("; ")
}

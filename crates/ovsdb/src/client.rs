//! One connection to one database.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use crate::replica::Updates;
use crate::rpc::{Connection, Message};
use crate::{Change, Condition, Endpoint, Error, Operation, Outcome, Remote, Replica, Result};

/// How long one member of a cluster may keep the client from trying the next.
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Every server describes its databases in this one.
const SERVER: &str = "_Server";

/// What to copy of one table.
#[derive(Debug, Clone, Serialize)]
pub struct Monitor {
    #[serde(skip)]
    pub(crate) table: &'static str,
    pub(crate) columns: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    r#where: Vec<Condition>,
}

impl Monitor {
    /// Columns and tables that the live schema lacks are left out.
    pub fn new(table: &'static str, columns: impl IntoIterator<Item = &'static str>) -> Self {
        Self { table, columns: columns.into_iter().collect(), r#where: Vec::new() }
    }

    /// Copies only the rows that meet one of the conditions. A row that ceases to looks deleted.
    pub fn only(self, any_of: impl Into<Vec<Condition>>) -> Self {
        Self { r#where: any_of.into(), ..self }
    }
}

pub struct Client {
    database: &'static str,
    remote: Remote,
    connection: Connection,
    replica: Replica,
    /// The server's own view of `database`: whether it still leads.
    server: Replica,
}

impl Client {
    /// Tries each address once, and stays with the first that is standalone or leads its cluster.
    pub async fn connect(endpoint: &Endpoint, database: &'static str) -> Result<Self> {
        let mut reasons = Vec::new();
        for remote in &endpoint.remotes {
            match timeout(DIAL_TIMEOUT, Self::open(endpoint, remote, database)).await {
                Ok(Ok(client)) => return Ok(client),
                Ok(Err(error)) => reasons.push(format!("{remote}: {error}")),
                Err(_) => reasons.push(format!("{remote}: no answer within {DIAL_TIMEOUT:?}")),
            }
        }
        Err(Error::Unreachable { database: database.into(), reasons })
    }

    async fn open(endpoint: &Endpoint, remote: &Remote, database: &'static str) -> Result<Self> {
        let connection = Connection::new(remote.dial(endpoint.tls.as_ref()).await?, endpoint.probe_interval);
        let (replica, server) = Default::default();
        let mut client = Self { database, remote: remote.clone(), connection, replica, server };

        let status = Monitor::new("Database", ["model", "connected", "leader"]);
        let status = status.only([Condition::equals("name", database)]);
        client.server = Replica::new(client.call("get_schema", [SERVER]).await?);
        client.server.add_table(&status);
        let rows = client.call("monitor_cond", (SERVER, SERVER, json!({"Database": [status]}))).await?;
        client.server.apply(rows);
        client.check_leader()?;

        client.replica = Replica::new(client.call("get_schema", [database]).await?);
        Ok(client)
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    /// Fills the replica. Call it once. The first rows show as insertions in [`Self::take_changes`].
    pub async fn monitor(&mut self, tables: impl IntoIterator<Item = Monitor>) -> Result<()> {
        let mut requests = BTreeMap::new();
        for mut monitor in tables {
            monitor.columns.retain(|column| self.replica.schema().has_column(monitor.table, column));
            if !monitor.columns.is_empty() {
                self.replica.add_table(&monitor);
                requests.insert(monitor.table, [monitor]);
            }
        }
        let rows = self.call("monitor_cond", (self.database, self.database, requests)).await?;
        self.replica.apply(rows);
        Ok(())
    }

    /// Waits until there are changes to take. Safe to cancel.
    pub async fn changed(&mut self) -> Result<()> {
        while !self.replica.has_changes() {
            let message = self.connection.receive().await?;
            self.notice(message)?;
        }
        Ok(())
    }

    /// As [`Self::changed`], but no longer than until `deadline`.
    pub async fn changed_or(&mut self, deadline: Option<Instant>) -> Result<()> {
        match deadline {
            Some(deadline) => timeout_at(deadline, self.changed()).await.unwrap_or(Ok(())),
            None => self.changed().await,
        }
    }

    /// Brings the replica up to what has arrived, and returns all changes since the last call, oldest first.
    pub fn take_changes(&mut self) -> Result<Vec<Change>> {
        while let Some(message) = self.connection.try_receive()? {
            self.notice(message)?;
        }
        Ok(self.replica.take_changes())
    }

    /// Returns an outcome for each operation. By then the replica shows the transaction.
    pub async fn transact(&mut self, operations: &[Operation]) -> Result<Vec<Outcome>> {
        // Operations after a failed one have `null` for an outcome.
        let outcomes: Vec<Option<Outcome>> =
            self.call("transact", Transaction(self.database, operations)).await?;
        let check = |(position, outcome): (usize, Outcome)| match outcome.error {
            None => Ok(outcome),
            // The cluster lost its leader meanwhile, and the next one may yet commit this.
            Some(error) if error == "cluster error" => Err(Error::Disconnected(outcome.details)),
            Some(error) => {
                let operation = (position < operations.len()).then_some(position);
                Err(Error::Rejected { operation, error, details: outcome.details })
            }
        };
        outcomes.into_iter().map(Option::unwrap_or_default).enumerate().map(check).collect()
    }

    /// Whether another client holds one of the server's named locks.
    pub async fn is_locked(&mut self, name: &str) -> Result<bool> {
        let answer: serde_json::Value = self.call("lock", [name]).await?;
        self.call::<serde_json::Value>("unlock", [name]).await?;
        Ok(answer["locked"] != true)
    }

    async fn call<T: DeserializeOwned>(&mut self, method: &str, params: impl Serialize) -> Result<T> {
        let id = self.connection.request(method, params)?;
        loop {
            let message = self.connection.receive().await?;
            if message.id != Some(id.into()) {
                self.notice(message)?;
            } else if let Some(result) = message.result {
                return Ok(serde_json::from_str(result.get())?);
            } else {
                let error = message.error.unwrap_or_default();
                return Err(Error::Disconnected(format!("the server refused {method}: {error}")));
            }
        }
    }

    /// Takes in a notification. Replies to echoes and to cancelled calls end here too.
    fn notice(&mut self, message: Message) -> Result<()> {
        let (Some("update2"), Some(params)) = (message.method.as_deref(), message.params) else {
            return Ok(());
        };
        let (monitor, updates): (String, Updates) = serde_json::from_str(params.get())?;
        if monitor == SERVER {
            self.server.apply(updates);
            return self.check_leader();
        }
        self.replica.apply(updates);
        Ok(())
    }

    fn check_leader(&mut self) -> Result<()> {
        self.server.take_changes();
        let trouble = match self.server.rows("Database").next() {
            None => "it does not serve this database",
            Some((_, status)) if status["connected"] != true.into() => "it is cut off from its cluster",
            Some((_, status)) if status["model"] == "clustered".into() && status["leader"] != true.into() => {
                "it does not lead its cluster"
            }
            Some(_) => return Ok(()),
        };
        Err(Error::Disconnected(trouble.into()))
    }
}

/// The database's name and the operations, in one array.
struct Transaction<'a>(&'a str, &'a [Operation]);

impl Serialize for Transaction<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut array = serializer.serialize_seq(None)?;
        array.serialize_element(self.0)?;
        self.1.iter().try_for_each(|operation| array.serialize_element(operation))?;
        array.end()
    }
}

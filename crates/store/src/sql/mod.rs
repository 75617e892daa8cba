//! One connection to any of the three databases. It knows nothing of Baryon's tables.
//!
//! A session that fails, or is abandoned in the middle of a statement, is dropped together with its
//! transaction. The next statement outside a transaction opens a new one.

mod mariadb;
mod postgres;
pub mod sqlite;
mod statement;

use std::fs::File;
use std::time::Duration;

use baryon_config::{Database, Storage};
use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Executor, MySqlConnection, PgConnection};
pub use statement::{Statement, Value};

use crate::error::{CommitError, Error, Result};

/// Statements that insert several rows come in many lengths, and each is prepared by itself.
const PREPARED_STATEMENTS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    MariaDb,
}

pub trait Row {
    fn number(&self, column: usize) -> Result<i64>;
    fn text(&self, column: usize) -> Result<&str>;
}

pub struct Connection {
    storage: Storage,
    session: Option<Session>,
    /// Of the last session.
    brackets: Brackets,
    /// How long this server waits for the database's next word.
    pub timeout: Duration,
}

/// What goes with the start and the end of each transaction. It has the database end one that is idle for a lease,
/// since a paused server must not keep its locks.
#[derive(Default)]
struct Brackets {
    before_begin: String,
    after_begin: String,
    after_end: &'static str,
}

enum Session {
    /// Blocks its thread, which saves two context switches for each statement.
    Sqlite(rusqlite::Connection),
    Postgres(PgConnection),
    MariaDb(MySqlConnection),
}

impl Connection {
    pub fn new(storage: &Storage) -> Self {
        Self {
            storage: storage.clone(),
            session: None,
            brackets: Brackets::default(),
            timeout: Duration::from_secs(5),
        }
    }

    pub fn dialect(&self) -> Dialect {
        match self.storage.connection {
            Database::Sqlite(_) => Dialect::Sqlite,
            Database::Postgres(_) => Dialect::Postgres,
            Database::MariaDb(_) => Dialect::MariaDb,
        }
    }

    /// Returns the number of rows that the statement matched.
    pub async fn execute(&mut self, statement: &Statement) -> Result<u64> {
        self.run(statement, &mut |_| Ok(())).await
    }

    pub async fn each(
        &mut self,
        statement: &Statement,
        mut take: impl FnMut(&dyn Row) -> Result<()> + Send,
    ) -> Result<()> {
        self.run(statement, &mut take).await.map(drop)
    }

    pub async fn all<T: Send>(
        &mut self,
        statement: &Statement,
        read: impl Fn(&dyn Row) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(statement, |row| read(row).map(|item| all.push(item))).await?;
        Ok(all)
    }

    /// The first column of the first row.
    pub async fn number(&mut self, statement: &Statement) -> Result<Option<i64>> {
        Ok(self.all(statement, |row| row.number(0)).await?.first().copied())
    }

    /// Starts a transaction that writes. After any error, it is gone.
    pub async fn begin(&mut self) -> Result<()> {
        self.start(if self.dialect() == Dialect::Sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" }).await
    }

    /// Starts a transaction whose queries all see the same moment.
    pub async fn begin_reading(&mut self) -> Result<()> {
        self.start(match self.dialect() {
            Dialect::Sqlite => "BEGIN",
            Dialect::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Dialect::MariaDb => "START TRANSACTION WITH CONSISTENT SNAPSHOT",
        })
        .await
    }

    async fn start(&mut self, begin: &str) -> Result<()> {
        self.session = Some(self.session().await?);
        let Brackets { before_begin, after_begin, .. } = &self.brackets;
        self.command(&[before_begin, begin, after_begin].concat()).await
    }

    pub async fn commit(&mut self) -> Result<(), CommitError> {
        // SQLite has certainly rolled back a commit that found the disk full.
        let is_local = self.dialect() == Dialect::Sqlite;
        let failed = |cause: Error| CommitError { in_doubt: !(is_local && cause.is_disk_full()), cause };
        self.command(&["COMMIT", self.brackets.after_end].concat()).await.map_err(failed)
    }

    pub async fn roll_back(&mut self) {
        if self.session.is_some() {
            let _ = self.command(&["ROLLBACK", self.brackets.after_end].concat()).await;
        }
    }

    /// Runs SQL that has no values and is not worth preparing.
    pub async fn command(&mut self, sql: &str) -> Result<()> {
        let mut session = self.session().await?;
        match &mut session {
            Session::Sqlite(connection) => connection.execute_batch(sql)?,
            Session::Postgres(connection) => {
                _ = within(self.timeout, connection.execute(AssertSqlSafe(sql))).await?
            }
            Session::MariaDb(connection) => {
                _ = within(self.timeout, connection.execute(AssertSqlSafe(sql))).await?
            }
        }
        self.session = Some(session);
        Ok(())
    }

    async fn run(&mut self, statement: &Statement, take: &mut Take<'_>) -> Result<u64> {
        macro_rules! on_server {
            ($connection:expr, $sql:expr) => {{
                let query =
                    statement.values.iter().fold(
                        sqlx::query(AssertSqlSafe($sql)),
                        |query, value| match value {
                            Value::Number(number) => query.bind(*number),
                            Value::Text(text) => query.bind(text.as_str()),
                        },
                    );
                let (mut steps, mut matched) = ($connection.fetch_many(query), 0);
                while let Some(step) = within(self.timeout, steps.try_next()).await? {
                    match step {
                        sqlx::Either::Left(done) => matched += done.rows_affected(),
                        sqlx::Either::Right(row) => take(&row)?,
                    }
                }
                matched
            }};
        }

        let mut session = self.session().await?;
        let matched = match &mut session {
            Session::Sqlite(connection) => sqlite::run(connection, statement, take)?,
            Session::MariaDb(connection) => on_server!(connection, &*statement.sql),
            Session::Postgres(connection) => {
                let sql = postgres::number_placeholders(&statement.sql);
                on_server!(connection, sql)
            }
        };
        self.session = Some(session);
        Ok(matched)
    }

    /// Takes the session out. Only success puts it back.
    async fn session(&mut self) -> Result<Session> {
        if let Some(session) = self.session.take() {
            return Ok(session);
        }
        // The driver's own error would not say which file it lacks.
        if let Some(server) = self.storage.connection.server() {
            for path in [&server.tls.ca, &server.tls.cert, &server.tls.key].into_iter().flatten() {
                File::open(path).map_err(|cause| Error::Open { path: path.clone(), cause })?;
            }
        }
        let connect = async {
            match &self.storage.connection {
                Database::Sqlite(path) => Ok((Session::Sqlite(sqlite::connect(path)?), Brackets::default())),
                Database::Postgres(server) => postgres::connect(server, &self.storage).await,
                Database::MariaDb(server) => mariadb::connect(server, &self.storage).await,
            }
        };
        let (session, brackets) = within(self.timeout, Box::pin(connect)).await?;
        self.brackets = brackets;
        Ok(session)
    }
}

type Take<'a> = dyn FnMut(&dyn Row) -> Result<()> + Send + 'a;

async fn within<T, E: Into<Error>>(timeout: Duration, work: impl Future<Output = Result<T, E>>) -> Result<T> {
    tokio::time::timeout(timeout, work).await.map_err(|_| Error::Silent(timeout))?.map_err(Into::into)
}

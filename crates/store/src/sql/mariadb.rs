//! What is peculiar to MariaDB, Galera and MySQL.

use baryon_config::{DatabaseServer, Storage, TlsMode};
use sqlx::mysql::{MySqlConnectOptions, MySqlRow, MySqlSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, Row as _};

use super::{Brackets, PREPARED_STATEMENTS, Row, Session};
use crate::error::{Error, Result};

const VARIABLES: &str = "SHOW VARIABLES WHERE Variable_name IN \
    ('innodb_flush_log_at_trx_commit', 'idle_transaction_timeout', 'wsrep_on')";

/// The checks are made on every connection, because a load balancer may lead to another node.
pub(super) async fn connect(server: &DatabaseServer, storage: &Storage) -> Result<(Session, Brackets)> {
    let mut connection = options(server).connect().await?;
    let mut session = String::from("SET SESSION autocommit = 1");
    // MySQL has no limit for idle transactions alone, so each one shortens that for idle sessions.
    let idle_limit = storage.lease_time.as_secs();
    let mut brackets = Brackets {
        before_begin: format!("SET SESSION wait_timeout = {idle_limit}; "),
        after_begin: String::new(),
        after_end: "; SET SESSION wait_timeout = DEFAULT",
    };
    for row in connection.fetch_all(VARIABLES).await? {
        match (row.text(0)?, row.text(1)?) {
            (name @ "innodb_flush_log_at_trx_commit", value @ ("0" | "2"))
                if !storage.allow_unflushed_commits =>
            {
                let advice =
                    "set it to 1 on every node, or accept the risk with [baryon] allow_unflushed_commits";
                return Err(Error::NotDurable(format!("{name} is {value}: {advice}")));
            }
            (name @ "idle_transaction_timeout", _) => {
                session += &format!(", {name} = {idle_limit}");
                brackets = Brackets::default();
            }
            // Without this, a node may answer before it has applied what another has committed.
            ("wsrep_on", "ON") => session += ", wsrep_sync_wait = 1",
            _ => {}
        }
    }
    session += "; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";
    connection.execute(AssertSqlSafe(session)).await?;
    Ok((Session::MariaDb(connection), brackets))
}

fn options(server: &DatabaseServer) -> MySqlConnectOptions {
    let mut options = MySqlConnectOptions::new()
        .host(&server.host)
        .port(server.port)
        .username(&server.user)
        .database(&server.name)
        .statement_cache_capacity(PREPARED_STATEMENTS)
        .disable_statement_logging()
        .ssl_mode(match server.tls.mode {
            TlsMode::Off => MySqlSslMode::Disabled,
            TlsMode::IfOffered => MySqlSslMode::Preferred,
            TlsMode::Unverified => MySqlSslMode::Required,
            TlsMode::VerifyCa => MySqlSslMode::VerifyCa,
            TlsMode::VerifyHost => MySqlSslMode::VerifyIdentity,
        });
    if !server.password.expose().is_empty() {
        options = options.password(server.password.expose());
    }
    options = server.socket.iter().fold(options, MySqlConnectOptions::socket);
    options = server.tls.ca.iter().fold(options, MySqlConnectOptions::ssl_ca);
    options = server.tls.cert.iter().fold(options, MySqlConnectOptions::ssl_client_cert);
    server.tls.key.iter().fold(options, MySqlConnectOptions::ssl_client_key)
}

impl Row for MySqlRow {
    fn number(&self, column: usize) -> Result<i64> {
        Ok(self.try_get(column)?)
    }

    fn text(&self, column: usize) -> Result<&str> {
        // Unchecked, because a column with a binary collation claims not to be text.
        Ok(self.try_get_unchecked(column)?)
    }
}

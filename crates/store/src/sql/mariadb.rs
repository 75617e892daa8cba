//! What is peculiar to MariaDB and Galera.

use std::time::Duration;

use baryon_config::{DatabaseServer, TlsMode};
use sqlx::mysql::{MySqlConnectOptions, MySqlRow, MySqlSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection, Row as _};

use super::{PREPARED_STATEMENTS, Row};
use crate::error::{Error, Result};

const VARIABLES: &str = "SHOW VARIABLES WHERE Variable_name IN \
    ('innodb_flush_log_at_trx_commit', 'idle_transaction_timeout', 'wsrep_on')";

/// The checks are made on every connection, because a load balancer may lead to another node.
pub async fn connect(server: &DatabaseServer, idle_limit: Duration) -> Result<MySqlConnection> {
    let mut connection = options(server).connect().await?;
    let mut session = String::from("SET SESSION autocommit = 1");
    for row in connection.fetch_all(VARIABLES).await? {
        match (row.text(0)?, row.text(1)?) {
            (name @ "innodb_flush_log_at_trx_commit", value @ ("0" | "2")) => {
                return Err(Error::NotDurable(format!("{name} is {value}: set it to 1 on every node")));
            }
            (name @ "idle_transaction_timeout", _) => {
                session += &format!(", {name} = {}", idle_limit.as_secs().max(1));
            }
            // Without this, a node may answer before it has applied what another has committed.
            ("wsrep_on", "ON") => session += ", wsrep_sync_wait = 1",
            _ => {}
        }
    }
    session += "; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";
    connection.execute(AssertSqlSafe(session)).await?;
    Ok(connection)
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

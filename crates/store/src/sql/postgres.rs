//! What is peculiar to PostgreSQL.

use std::fmt::Write;

use baryon_config::{DatabaseServer, Storage, TlsMode};
use sqlx::postgres::{PgConnectOptions, PgRow, PgSslMode};
use sqlx::{ConnectOptions, Executor, Row as _};

use super::{Brackets, PREPARED_STATEMENTS, Row, Session};
use crate::error::{Error, Result};

/// The checks are made on every connection, because a failover may lead to another machine.
pub(super) async fn connect(server: &DatabaseServer, storage: &Storage) -> Result<(Session, Brackets)> {
    let mut connection = options(server).connect().await?;
    let settings =
        "SELECT current_setting('fsync'), current_setting('synchronous_commit'), pg_is_in_recovery()";
    let row = connection.fetch_one(settings).await?;
    if row.try_get(2)? {
        return Err(Error::Standby);
    }
    if row.text(0)? != "on" {
        return Err(Error::NotDurable("fsync is off: turn it on in postgresql.conf".into()));
    }
    // For each transaction, because behind PgBouncer the next may get another session.
    let mut after_begin =
        format!("; SET LOCAL idle_in_transaction_session_timeout = {}", storage.lease_time.as_millis());
    if row.text(1)? == "off" {
        after_begin += "; SET LOCAL synchronous_commit = on";
        connection.execute("SET synchronous_commit = on").await?;
    }
    connection.execute("SET client_min_messages = error").await?;
    Ok((Session::Postgres(connection), Brackets { after_begin, ..Brackets::default() }))
}

fn options(server: &DatabaseServer) -> PgConnectOptions {
    let mut options = PgConnectOptions::new_without_pgpass()
        .host(&server.host)
        .port(server.port)
        .password(server.password.expose())
        .database(&server.name)
        .application_name("baryon")
        // PgBouncer refuses it, and no column holds a float.
        .extra_float_digits(None)
        .statement_cache_capacity(PREPARED_STATEMENTS)
        .disable_statement_logging()
        .ssl_mode(match server.tls.mode {
            TlsMode::Off => PgSslMode::Disable,
            TlsMode::IfOffered => PgSslMode::Prefer,
            TlsMode::Unverified => PgSslMode::Require,
            TlsMode::VerifyCa => PgSslMode::VerifyCa,
            TlsMode::VerifyHost => PgSslMode::VerifyFull,
        });
    if !server.user.is_empty() {
        options = options.username(&server.user);
    }
    if !server.session.is_empty() {
        options = options.options(server.session.iter().cloned());
    }
    options = server.socket.iter().fold(options, PgConnectOptions::socket);
    options = server.tls.ca.iter().fold(options, PgConnectOptions::ssl_root_cert);
    options = server.tls.cert.iter().fold(options, PgConnectOptions::ssl_client_cert);
    server.tls.key.iter().fold(options, PgConnectOptions::ssl_client_key)
}

/// Writes `?, ?` as `$1, $2`.
pub fn number_placeholders(sql: &str) -> String {
    let mut parts = sql.split('?');
    let mut numbered = parts.next().unwrap_or_default().to_owned();
    for (number, part) in (1..).zip(parts) {
        let _ = write!(numbered, "${number}{part}");
    }
    numbered
}

impl Row for PgRow {
    fn number(&self, column: usize) -> Result<i64> {
        Ok(self.try_get(column)?)
    }

    fn text(&self, column: usize) -> Result<&str> {
        Ok(self.try_get(column)?)
    }
}

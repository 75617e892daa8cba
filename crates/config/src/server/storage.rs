//! Where the server keeps its records.

use std::path::PathBuf;

use baryon_model::Invalid;

use crate::key::keys;
use crate::machine;
use crate::value::Value;

keys! {
    Storage {
        /// The directory for the database and for generated credentials.
        state_path: PathBuf = "`/var/lib/baryon` for root, else `$XDG_STATE_HOME/baryon`",
            computed(machine::state_path);
        /// The database, as a SQLAlchemy URL. Only SQLite is supported.
        connection: Database = "sqlite:///$state_path/baryon.db", section("database");
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Database {
    Sqlite(PathBuf),
}

/// No error quotes the URL, which may hold a password.
impl Value for Database {
    const EMPTY_IS_UNSET: bool = true;

    fn parse(text: &str) -> Result<Self, Invalid> {
        let refuse = |problem: &str| Err(Invalid(format!("{problem}: write sqlite:////path/to/baryon.db")));
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let dialect = scheme.split_once('+').map_or(scheme, |(dialect, _driver)| dialect);
        match dialect {
            "sqlite" => match rest.split_once('?').map_or(rest, |(path, _options)| path) {
                "" | "/" | "/:memory:" => refuse("a database in memory would lose everything at a restart"),
                path => match path.strip_prefix('/') {
                    Some(path) => PathBuf::parse(path).map(Self::Sqlite),
                    None => refuse("SQLite has no host"),
                },
            },
            "mysql" | "mariadb" => refuse("MySQL and MariaDB are not supported yet"),
            "postgresql" | "postgres" => refuse("PostgreSQL is not supported yet"),
            _ => refuse("this is not the URL of a known database"),
        }
    }
}

//! The tables. Each name starts with `baryon_`, so they can share a database with Neutron's.
//!
//! Every statement names its columns, so a later release can add some while this one runs.

use crate::sql::Dialect;

/// Galera needs a primary key on every table. The head comes last: its row marks the store as complete.
const TABLES: [(&str, &str); 6] = [
    ("baryon_records", "id {id} PRIMARY KEY, kind {word}, body {text}"),
    ("baryon_log", "revision {number} PRIMARY KEY, commit_id {number}, parent_id {number}, changes {text}"),
    (
        "baryon_history",
        "ordinal {number} PRIMARY KEY, record_id {id}, changed_at {number}, body {text}{index}",
    ),
    ("baryon_heartbeats", "id {id} PRIMARY KEY, seen_at {number}"),
    (
        "baryon_servers",
        "id {number} PRIMARY KEY, address {word}, version {word}, format {number}, seen_at {number}",
    ),
    (
        "baryon_head",
        "id {number} PRIMARY KEY, format {number}, epoch {id}, revision {number}, commit_id {number}, \
         holder {number}, holder_address {word}, renewals {number}, reserved_for {number}, peer_key {text}",
    ),
];

/// Statements that make whatever is missing.
pub fn creation(dialect: Dialect) -> Vec<String> {
    let [number, id, text, options] = match dialect {
        Dialect::Sqlite => ["INTEGER", "TEXT", "TEXT", ""],
        Dialect::Postgres => ["BIGINT", "TEXT COLLATE \"C\"", "TEXT", ""],
        Dialect::MariaDb => [
            "BIGINT",
            "CHAR(36) CHARACTER SET ascii COLLATE ascii_bin",
            "LONGTEXT",
            " ENGINE = InnoDB CHARACTER SET utf8mb4",
        ],
    };
    let types = [("{number}", number), ("{id}", id), ("{word}", "VARCHAR(128)"), ("{text}", text)];
    // MySQL has no `CREATE INDEX IF NOT EXISTS`, and the others no index within a table.
    let (own_index, index) = match dialect {
        Dialect::MariaDb => (", INDEX baryon_history_by_record (record_id)", None),
        _ => (
            "",
            Some("CREATE INDEX IF NOT EXISTS baryon_history_by_record ON baryon_history (record_id)".into()),
        ),
    };
    let create = |(name, columns): (&str, &str)| {
        let fill =
            |columns: String, (mark, sql): &(&str, &str)| columns.replace(mark, &format!("{sql} NOT NULL"));
        let columns = types.iter().fold(columns.replace("{index}", own_index), fill);
        format!("CREATE TABLE IF NOT EXISTS {name} ({columns}){options}")
    };
    TABLES.map(create).into_iter().chain(index).collect()
}

/// A query that counts the head tables.
pub fn presence(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Sqlite => "SELECT COUNT(*) FROM sqlite_master WHERE name = 'baryon_head'",
        Dialect::Postgres => "SELECT COUNT(to_regclass('baryon_head'))",
        Dialect::MariaDb => {
            "SELECT COUNT(*) FROM information_schema.tables \
             WHERE table_schema = DATABASE() AND table_name = 'baryon_head'"
        }
    }
}

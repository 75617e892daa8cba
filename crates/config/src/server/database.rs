//! Database URLs, as SQLAlchemy reads them. No error quotes a URL, which may hold a password.
//!
//! They are not quite URLs: a password may hold a bare `/`, `?` or `#`, so a URL parser would misread them.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;

use baryon_model::Invalid;
use percent_encoding::percent_decode_str;

use crate::value::{Secret, Value};

/// Options that tune Python's drivers, and change neither where a connection goes nor how safe it is.
const IGNORED_OPTIONS: &[&str] = &[
    "application_name",
    "binary_prefix",
    "charset",
    "client_encoding",
    "connect_timeout",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "plugin",
    "read_timeout",
    "target_session_attrs",
    "use_unicode",
    "write_timeout",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Box<DatabaseServer>),
    MariaDb(Box<DatabaseServer>),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DatabaseServer {
    pub host: String,
    pub port: u16,
    /// Used instead of the host: MariaDB's socket, or the directory of PostgreSQL's.
    pub socket: Option<PathBuf>,
    pub user: String,
    pub password: Secret,
    pub name: String,
    pub tls: DatabaseTls,
    /// libpq's `options`, such as `-c search_path=baryon`, as names and values.
    pub session: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DatabaseTls {
    pub mode: TlsMode,
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TlsMode {
    Off,
    #[default]
    IfOffered,
    Unverified,
    VerifyCa,
    VerifyHost,
}

impl Database {
    pub fn server(&self) -> Option<&DatabaseServer> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(server) | Self::MariaDb(server) => Some(server),
        }
    }

    pub(super) fn is_on_loopback(&self) -> bool {
        self.server().is_none_or(|server| {
            server.host == "localhost" || server.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        })
    }
}

/// Names the database for logs and errors.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (product, server) = match self {
            Self::Sqlite(path) => return path.display().fmt(f),
            Self::Postgres(server) => ("PostgreSQL", server),
            Self::MariaDb(server) => ("MariaDB", server),
        };
        match &server.socket {
            Some(socket) => write!(f, "{product} database {} at {}", server.name, socket.display()),
            None => write!(f, "{product} database {} at {} port {}", server.name, server.host, server.port),
        }
    }
}

impl std::str::FromStr for Database {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        match scheme.split_once('+').map_or(scheme, |(dialect, _driver)| dialect) {
            "sqlite" => sqlite(rest).map(Self::Sqlite),
            "postgresql" | "postgres" => postgres(rest).map(|server| Self::Postgres(server.into())),
            "mysql" | "mariadb" => mariadb(rest).map(|server| Self::MariaDb(server.into())),
            _ => refuse("this is no known database: start with sqlite://, postgresql:// or mysql://"),
        }
    }
}

impl Value for Database {
    const EMPTY_IS_UNSET: bool = true;

    fn parse(text: &str) -> Result<Self, Invalid> {
        text.parse()
    }
}

fn sqlite(rest: &str) -> Result<PathBuf, Invalid> {
    let refuse = |problem| refuse(format!("{problem}: write sqlite:////path/to/baryon.db"));
    match rest.split_once('?').map_or(rest, |(path, _options)| path) {
        "" | "/" | "/:memory:" => refuse("a database in memory would lose everything at a restart"),
        path => path.strip_prefix('/').map_or_else(|| refuse("SQLite has no host"), |path| Ok(path.into())),
    }
}

fn postgres(rest: &str) -> Result<DatabaseServer, Invalid> {
    let (mut server, options) = split(rest, 5432)?;
    for (name, value) in options {
        match &*name {
            "host" if value.starts_with('/') => server.socket = Some(value.into()),
            "host" => (server.host, server.port) = host_and_port(&value, server.port)?,
            "port" => server.port = port(&value)?,
            "options" => server.session = session_settings(&value)?,
            "sslrootcert" => server.tls.ca = Some(value.into()),
            "sslcert" => server.tls.cert = Some(value.into()),
            "sslkey" => server.tls.key = Some(value.into()),
            "sslmode" => {
                server.tls.mode = match &*value {
                    "disable" => TlsMode::Off,
                    "allow" | "prefer" => TlsMode::IfOffered,
                    "require" => TlsMode::Unverified,
                    "verify-ca" => TlsMode::VerifyCa,
                    "verify-full" => TlsMode::VerifyHost,
                    _ => return refuse("sslmode is not disable, prefer, require, verify-ca or verify-full"),
                }
            }
            _ => return unknown_option(&name),
        }
    }
    // As in libpq, naming an authority is asking for it to be used.
    if server.tls.mode == TlsMode::Unverified && server.tls.ca.is_some() {
        server.tls.mode = TlsMode::VerifyCa;
    }
    Ok(server)
}

fn mariadb(rest: &str) -> Result<DatabaseServer, Invalid> {
    let (mut server, options) = split(rest, 3306)?;
    let (mut disabled, mut verify_ca, mut verify_host) = (false, None, None);
    for (name, value) in options {
        match &*name {
            "unix_socket" => server.socket = Some(value.into()),
            "ssl_ca" => server.tls.ca = Some(value.into()),
            "ssl_cert" => server.tls.cert = Some(value.into()),
            "ssl_key" => server.tls.key = Some(value.into()),
            "ssl_disabled" => disabled = bool::parse(&value)?,
            "ssl_verify_cert" => verify_ca = Some(bool::parse(&value)?),
            "ssl_verify_identity" | "ssl_check_hostname" => verify_host = Some(bool::parse(&value)?),
            _ => return unknown_option(&name),
        }
    }
    let tls = &mut server.tls;
    let has_files = tls.ca.is_some() || tls.cert.is_some();
    tls.mode = match verify_ca.unwrap_or(tls.ca.is_some()) || verify_host == Some(true) {
        _ if disabled => TlsMode::Off,
        true if verify_host == Some(false) => TlsMode::VerifyCa,
        true => TlsMode::VerifyHost,
        false if has_files => TlsMode::Unverified,
        false => TlsMode::IfOffered,
    };
    Ok(server)
}

/// Takes `user:password@host:port/name?options` apart, and returns the options that mean something.
fn split(rest: &str, default_port: u16) -> Result<(DatabaseServer, Vec<(String, String)>), Invalid> {
    let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (address, name) = rest.split_once('/').unwrap_or((rest, ""));
    if name.is_empty() {
        return refuse("the database has no name: write DIALECT://user:password@host/name");
    }
    let (host, port) = host_and_port(address, default_port)?;
    let (user, password, name) = (decode(user)?, decode(password)?.as_str().into(), decode(name)?);
    let mut options: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    options.retain(|(name, _)| !IGNORED_OPTIONS.contains(&&**name));
    if host.contains(',') || options.iter().filter(|(name, _)| name == "host").count() > 1 {
        return refuse("several hosts are named: name the one address of their load balancer");
    }
    Ok((DatabaseServer { host, port, user, password, name, ..DatabaseServer::default() }, options))
}

fn host_and_port(address: &str, default_port: u16) -> Result<(String, u16), Invalid> {
    let (host, number) = match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, rest)) => (ipv6, rest.strip_prefix(':').unwrap_or(rest)),
        None => address.split_once(':').unwrap_or((address, "")),
    };
    let host = if host.is_empty() { "localhost" } else { host };
    Ok((host.into(), if number.is_empty() { default_port } else { port(number)? }))
}

fn port(text: &str) -> Result<u16, Invalid> {
    text.parse().or_else(|_| refuse("the port is not a number up to 65535"))
}

/// `-c name=value -c name=value`.
fn session_settings(text: &str) -> Result<Vec<(String, String)>, Invalid> {
    let setting = |word: &str| match word.strip_prefix("-c").unwrap_or(word).split_once('=') {
        Some((name, value)) => Ok((name.trim_start_matches("--").into(), value.into())),
        None => refuse("options is not a list of -c name=value"),
    };
    text.split_whitespace().filter(|word| *word != "-c").map(setting).collect()
}

fn decode(text: &str) -> Result<String, Invalid> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into()),
        _ => refuse("a % escape does not spell text: write a plain % as %25"),
    }
}

fn unknown_option<T>(name: &str) -> Result<T, Invalid> {
    refuse(format!("the option {name:?} is not supported: docs/operations.md lists those that are"))
}

fn refuse<T>(problem: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid(problem.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(url: &str) -> DatabaseServer {
        url.parse::<Database>().unwrap().server().unwrap().clone()
    }

    #[test]
    fn passwords_may_be_escaped_or_bare() {
        for (written, meant) in [("p%40ss%2Fw%25", "p@ss/w%"), ("a/b?c#d:e+f", "a/b?c#d:e+f"), ("", "")] {
            let server = server(&format!("mysql+pymysql://neutron:{written}@db/neutron?charset=utf8"));
            assert_eq!(server.password.expose(), meant);
            assert_eq!((&*server.user, &*server.host, &*server.name), ("neutron", "db", "neutron"));
        }
    }

    #[test]
    fn the_place_comes_from_the_address_or_the_options() {
        let ipv6 = server("postgresql+psycopg2://u@[fd00::1]:6432/n?options=-c%20search_path%3Dnet");
        assert_eq!((&*ipv6.host, ipv6.port), ("fd00::1", 6432));
        assert_eq!(ipv6.session, [("search_path".into(), "net".into())]);
        assert_eq!(server("postgresql://u@/n?host=/run/postgresql").socket, Some("/run/postgresql".into()));
        assert_eq!(server("mysql://u@/n?unix_socket=/run/m.sock").socket, Some("/run/m.sock".into()));
    }

    #[test]
    fn naming_an_authority_turns_verification_on() {
        for (url, mode) in [
            ("mysql://u@db/n", TlsMode::IfOffered),
            ("mysql://u@db/n?ssl_ca=/ca", TlsMode::VerifyHost),
            ("mysql://u@db/n?ssl_ca=/ca&ssl_check_hostname=false", TlsMode::VerifyCa),
            ("mysql://u@db/n?ssl_ca=/ca&ssl_verify_cert=false", TlsMode::Unverified),
            ("postgresql://u@db/n?sslmode=require&sslrootcert=/ca", TlsMode::VerifyCa),
        ] {
            assert_eq!(server(url).tls.mode, mode, "{url}");
        }
    }

    #[test]
    fn an_option_that_might_matter_is_refused_by_name() {
        let Invalid(cause) =
            "mysql://u:hunter2@db/n?read_default_file=/my.cnf".parse::<Database>().unwrap_err();
        assert!(cause.contains("read_default_file") && !cause.contains("hunter2"), "{cause}");
    }
}

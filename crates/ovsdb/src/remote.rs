//! Where a database is served.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use derive_more::Display;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};

use crate::{Error, Result, Tls};

/// A server, or the members of a cluster, and how to talk to them.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub remotes: Vec<Remote>,
    /// Needed for `ssl:` addresses.
    pub tls: Option<Tls>,
    /// A server that is silent for this long is sent an echo, and after as long again is given up.
    pub probe_interval: Duration,
}

impl FromStr for Endpoint {
    type Err = Error;

    /// Takes addresses with commas between them, as `ovn-nbctl --db` does.
    fn from_str(text: &str) -> Result<Self> {
        let remotes = text.split(',').map(|remote| remote.trim().parse()).collect::<Result<_>>()?;
        Ok(Self { remotes, tls: None, probe_interval: Duration::from_secs(60) })
    }
}

/// One server. Network addresses are `HOST:PORT`.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
pub enum Remote {
    #[display("unix:{}", _0.display())]
    Unix(PathBuf),
    #[display("tcp:{_0}")]
    Tcp(String),
    #[display("ssl:{_0}")]
    Ssl(String),
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Remote {
    pub(crate) async fn dial(&self, tls: Option<&Tls>) -> Result<Box<dyn Stream>> {
        Ok(match self {
            Self::Unix(path) => Box::new(UnixStream::connect(path).await?),
            Self::Tcp(address) => Box::new(dial_tcp(address).await?),
            Self::Ssl(address) => {
                let tls =
                    tls.ok_or(Error::Tls("no key, certificate and CA certificate were given".into()))?;
                Box::new(tls.handshake(dial_tcp(address).await?).await?)
            }
        })
    }
}

async fn dial_tcp(address: &str) -> Result<TcpStream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

impl FromStr for Remote {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let has_port = |address: &str| {
            address.rsplit_once(':').is_some_and(|(host, it)| !host.is_empty() && it.parse::<u16>().is_ok())
        };
        match text.split_once(':') {
            Some(("unix", path)) if !path.is_empty() => Ok(Self::Unix(path.into())),
            Some(("tcp", address)) if has_port(address) => Ok(Self::Tcp(address.into())),
            Some(("ssl", address)) if has_port(address) => Ok(Self::Ssl(address.into())),
            _ => Err(Error::BadRemote(text.into())),
        }
    }
}

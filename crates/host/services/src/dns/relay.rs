//! Passes a query to the operator's resolvers. Nothing is cached, so no guest can poison another's answers.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use std::{fs, io};

use baryon_config::Dhcp;
use baryon_model::IpVersion;
use simple_dns::RCODE;
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;

use super::transport::{HEADER, PORT, Transport, read_message, write_message};

/// For each resolver in turn. Guests give up after five seconds.
const RESOLVER_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_RESOLVERS: usize = 3;

pub enum Relay {
    To(Vec<IpAddr>),
    /// Read anew for each query, since the host's own DHCP client may change them.
    ToHostResolvers,
}

impl Relay {
    pub fn new(settings: &Dhcp) -> Self {
        if settings.dnsmasq_dns_servers.is_empty() && settings.dnsmasq_local_resolv {
            Self::ToHostResolvers
        } else {
            Self::To(settings.dnsmasq_dns_servers.clone())
        }
    }

    /// Fails with the code to give the guest.
    pub async fn ask(&self, query: &[u8], transport: Transport) -> Result<Vec<u8>, RCODE> {
        let resolvers = match self {
            Self::To(resolvers) => resolvers.clone(),
            Self::ToHostResolvers => host_resolvers(),
        };
        for &resolver in resolvers.iter().take(MAX_RESOLVERS) {
            match timeout(RESOLVER_TIMEOUT, ask((resolver, PORT).into(), query, transport)).await {
                Ok(Ok(answer)) if answer.len() >= HEADER && answer[..2] == query[..2] => return Ok(answer),
                failure => tracing::debug!(%resolver, ?failure, "no answer to a guest's DNS query"),
            }
        }
        Err(if resolvers.is_empty() { RCODE::Refused } else { RCODE::ServerFailure })
    }
}

async fn ask(resolver: SocketAddr, query: &[u8], transport: Transport) -> io::Result<Vec<u8>> {
    let Transport::Udp(room) = transport else {
        let mut stream = TcpStream::connect(resolver).await?;
        write_message(&mut stream, query).await?;
        return read_message(&mut stream).await;
    };
    let socket = UdpSocket::bind((IpVersion::of(resolver.ip()).unspecified(), 0)).await?;
    socket.connect(resolver).await?;
    socket.send(query).await?;
    // One byte more than fits shows that the answer does not.
    let mut answer = Vec::with_capacity(room + 1);
    socket.recv_buf(&mut answer).await?;
    Ok(answer)
}

fn host_resolvers() -> Vec<IpAddr> {
    let text = fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    text.lines()
        .filter_map(|line| line.strip_prefix("nameserver")?.split_whitespace().next()?.parse().ok())
        .collect()
}

//! The DNS records of a network's own names.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use baryon_model::Text;
use simple_dns::Name;
use simple_dns::rdata::{PTR, RData};

use crate::client::Client;

/// All records of a name in lower case: none if it does not exist, and absent if that is for a resolver to say.
pub fn look_up(client: &Client, name: &str) -> Option<Vec<RData<'static>>> {
    let (zone, domain) = (&client.services.zone, client.network().domain.to_lowercase());
    if let Some(ip) = reverse_address(name) {
        let own = || client.owns(ip).then(|| client.hostname(ip));
        let host = zone.names.get(&ip).map(Text::to_string).or_else(own)?;
        return Some(vec![RData::PTR(PTR(Name::new(&format!("{host}.{domain}")).ok()?.into_owned()))]);
    }
    let within = name.strip_suffix(&*domain).and_then(|host| host.strip_suffix('.'));
    let host = within.unwrap_or(name);
    let ips = zone.addresses.get(host).cloned().or_else(|| Some(vec![generated_address(client, host)?]));
    let record = |ip| match ip {
        IpAddr::V4(ip) => RData::A(ip.into()),
        IpAddr::V6(ip) => RData::AAAA(ip.into()),
    };
    match ips {
        Some(ips) => Some(ips.into_iter().map(record).collect()),
        // A domain such as `openstacklocal` exists nowhere else. A real one may have more names outside.
        None => (within.is_some() && !domain.contains('.')).then(Vec::new),
    }
}

fn generated_address(client: &Client, host: &str) -> Option<IpAddr> {
    let digits = host.strip_prefix("host-")?;
    let ip: IpAddr =
        [".", ":"].into_iter().find_map(|separator| digits.replace('-', separator).parse().ok())?;
    client.network().subnets.iter().any(|subnet| subnet.cidr.contains(&ip)).then_some(ip)
}

fn reverse_address(name: &str) -> Option<IpAddr> {
    if let Some(octets) = name.strip_suffix(".in-addr.arpa") {
        return Some(Ipv4Addr::from_bits(octets.parse::<Ipv4Addr>().ok()?.to_bits().swap_bytes()).into());
    }
    let nibbles: Vec<&str> = name.strip_suffix(".ip6.arpa")?.rsplit('.').collect();
    let whole = nibbles.len() == 32 && nibbles.iter().all(|nibble| nibble.len() == 1);
    let bits = u128::from_str_radix(&nibbles.concat(), 16).ok()?;
    whole.then(|| Ipv6Addr::from_bits(bits).into())
}

//! Addresses, ranges and routes.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{Invalid, Mac};

/// Written as the number 4 or 6.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub enum IpVersion {
    V4,
    V6,
}

impl IpVersion {
    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    /// The width of an address.
    pub fn bits(self) -> u8 {
        match self {
            Self::V4 => 32,
            Self::V6 => 128,
        }
    }

    /// The least MTU of a link that carries it.
    pub const fn min_mtu(self) -> u32 {
        match self {
            Self::V4 => 68,
            Self::V6 => 1280,
        }
    }

    /// The address with this place on the number line. IPv4 takes the low 32 bits.
    pub fn address(self, number: u128) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::from_bits(number as u32).into(),
            Self::V6 => Ipv6Addr::from_bits(number).into(),
        }
    }

    /// `0.0.0.0` or `::`.
    pub fn unspecified(self) -> IpAddr {
        self.address(0)
    }

    pub fn ethertype(self) -> &'static str {
        match self {
            Self::V4 => "IPv4",
            Self::V6 => "IPv6",
        }
    }
}

impl TryFrom<u8> for IpVersion {
    type Error = Invalid;

    fn try_from(number: u8) -> Result<Self, Invalid> {
        match number {
            4 => Ok(Self::V4),
            6 => Ok(Self::V6),
            _ => Err(Invalid(format!("{number} is not an IP version: use 4 or 6"))),
        }
    }
}

impl From<IpVersion> for u8 {
    fn from(version: IpVersion) -> u8 {
        match version {
            IpVersion::V4 => 4,
            IpVersion::V6 => 6,
        }
    }
}

/// With its length, or with a netmask.
pub fn parse_prefix(text: &str) -> Option<IpNet> {
    let with_mask = || {
        let (ip, mask) = text.split_once('/')?;
        let (ip, mask): (IpAddr, IpAddr) = (ip.parse().ok()?, mask.parse().ok()?);
        IpNet::with_netmask(ip, mask).ok().filter(|_| ip.is_ipv4() == mask.is_ipv4())
    };
    text.parse().ok().or_else(with_mask)
}

/// Consecutive addresses, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IpRange {
    pub start: IpAddr,
    pub end: IpAddr,
}

impl IpRange {
    /// An address's place on the number line.
    pub fn number(address: IpAddr) -> u128 {
        match address {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        }
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        (self.start..=self.end).contains(&address)
    }

    /// The fewest prefixes that make up the range, in order.
    pub fn prefixes(self) -> impl Iterator<Item = IpNet> {
        let (version, last) = (IpVersion::of(self.start), Self::number(self.end));
        let largest_at = move |first: u128| {
            let fitting = last.checked_sub(first)?.checked_add(1).map_or(u128::BITS, u128::ilog2);
            let length = version.bits() - fitting.min(first.trailing_zeros()) as u8;
            IpNet::new(version.address(first), length).ok()
        };
        std::iter::successors(largest_at(Self::number(self.start)), move |prefix| {
            largest_at(Self::number(prefix.broadcast()).checked_add(1)?)
        })
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }
}

impl From<IpNet> for IpRange {
    fn from(net: IpNet) -> Self {
        Self { start: net.network(), end: net.broadcast() }
    }
}

impl fmt::Display for IpRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.start, self.end)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    pub destination: IpNet,
    pub nexthop: IpAddr,
}

/// Source addresses that a port may use with a MAC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddressPair {
    pub mac: Mac,
    /// Host bits may be set: users get back what they wrote. Match on `prefix.trunc()`.
    pub prefix: IpNet,
}

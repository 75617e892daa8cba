//! Ethernet addresses.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Invalid, Text};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    pub const BROADCAST: Self = Self([0xff; 6]);

    /// Whether one interface may have this address.
    pub fn is_unicast(self) -> bool {
        self.0[0] & 1 == 0 && self.0 != [0; 6]
    }

    /// The address that a host with this MAC gives itself in the /64 of `prefix` (RFC 4291, appendix A).
    pub fn eui64(self, prefix: Ipv6Addr) -> Ipv6Addr {
        let [a, b, c, d, e, f] = self.0;
        let mut octets = prefix.octets();
        octets[8..].copy_from_slice(&[a ^ 2, b, c, 0xff, 0xfe, d, e, f]);
        octets.into()
    }

    pub fn link_local(self) -> Ipv6Addr {
        self.eui64(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, 0))
    }
}

impl FromStr for Mac {
    type Err = Invalid;

    /// Takes `fa:16:3e:00:00:01`, `FA-16-3E-0-0-1`, `fa16.3e00.0001` and `fa163e000001`.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid = || Invalid(format!("'{text}' is not a valid MAC address"));
        let groups: Vec<&str> = text.split([':', '-', '.']).collect();
        let digits = match groups.len() {
            6 => 1..=2,
            3 => 1..=4,
            1 => 12..=12,
            _ => return Err(invalid()),
        };
        let mut bits = 0;
        for group in groups {
            if !digits.contains(&group.len()) || !group.bytes().all(|b| b.is_ascii_hexdigit()) {
                return Err(invalid());
            }
            bits = bits << (4 * digits.end()) | u64::from_str_radix(group, 16).map_err(|_| invalid())?;
        }
        let [_, _, octets @ ..] = bits.to_be_bytes();
        Ok(Self(octets))
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, c, d, e, f] = self.0;
        write!(out, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{f:02x}")
    }
}

impl fmt::Debug for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Mac {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Mac {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Text::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_gives_the_same_address() {
        for text in ["fa:16:3e:00:00:01", "FA-16-3E-0-0-1", "fa16.3e00.0001", "fa163e000001"] {
            assert_eq!(text.parse::<Mac>().unwrap().to_string(), "fa:16:3e:00:00:01");
        }
        for text in ["", "fa:16:3e:00:00", "fa:16:3e:00:00:+1", "fa:16:3e:00:00:001"] {
            assert!(text.parse::<Mac>().is_err(), "{text}");
        }
    }

    #[test]
    fn eui64_flips_the_local_bit() {
        let mac: Mac = "fa:16:3e:12:34:56".parse().unwrap();
        assert_eq!(mac.link_local().to_string(), "fe80::f816:3eff:fe12:3456");
    }
}

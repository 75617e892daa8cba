//! Netlink's attributes, each a kind and a value.

use std::net::IpAddr;

use rtnetlink::packet_core::NlasIterator;

/// A run of netlink attributes. What is missing or malformed reads as absent.
#[derive(Clone, Copy)]
pub struct Attributes<'a>(&'a [u8]);

impl<'a> Attributes<'a> {
    /// The attributes that follow a fixed header of this length.
    pub fn after(header: usize, body: &'a [u8]) -> Self {
        Self(body.get(header..).unwrap_or_default())
    }

    pub fn bytes(self, kind: u16) -> Option<&'a [u8]> {
        self.entries().find(|(found, _)| *found == kind).map(|(_, value)| value)
    }

    pub fn nested(self, kind: u16) -> Self {
        Self(self.bytes(kind).unwrap_or_default())
    }

    /// The members of a list, each a run of attributes itself.
    pub fn each(self) -> impl Iterator<Item = Self> {
        self.entries().map(|(_, member)| Self(member))
    }

    fn entries(self) -> impl Iterator<Item = (u16, &'a [u8])> {
        NlasIterator::new(self.0).map_while(Result::ok).filter_map(|entry| {
            let (kind, length) = (entry.kind(), entry.length().into());
            Some((kind, entry.into_inner().get(4..length)?))
        })
    }

    pub fn array<const N: usize>(self, kind: u16) -> Option<[u8; N]> {
        self.bytes(kind)?.try_into().ok()
    }

    pub fn u8(self, kind: u16) -> Option<u8> {
        self.array(kind).map(u8::from_ne_bytes)
    }

    pub fn u32(self, kind: u16) -> Option<u32> {
        self.array(kind).map(u32::from_ne_bytes)
    }

    pub fn ip(self, kind: u16) -> Option<IpAddr> {
        self.array::<4>(kind).map(IpAddr::from).or_else(|| self.array::<16>(kind).map(IpAddr::from))
    }

    pub fn text(self, kind: u16) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(kind)?).trim_end_matches('\0').to_owned())
    }
}

/// The native-endian number at this offset of a fixed header.
pub fn u32_at(offset: usize, body: &[u8]) -> Option<u32> {
    body.get(offset..)?.first_chunk().copied().map(u32::from_ne_bytes)
}

/// One attribute, padded so that another can follow.
pub fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = [&(4 + value.len() as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

/// One attribute whose value is a run of others.
pub fn nested(kind: u16, attributes: &[u8]) -> Vec<u8> {
    attribute(kind | libc::NLA_F_NESTED as u16, attributes)
}

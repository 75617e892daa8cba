//! The datagram in which a host tells another its stance on the routers that they share.
//!
//! After the magic come entries of 25 bytes: an election's token, a letter for the stance, and its number.

use uuid::Uuid;

use super::election::Stance;

/// The UDP port on each host's election address.
pub const PORT: u16 = 9697;

const MAGIC: &[u8] = b"baryon1";
const ENTRY: usize = 25;

/// Fits the smallest MTU that IPv6 allows, so that no heartbeat is fragmented.
const ENTRIES_PER_DATAGRAM: usize = 48;
pub const MAX_SIZE: usize = MAGIC.len() + ENTRIES_PER_DATAGRAM * ENTRY;

pub fn encode(stances: &[(Uuid, Stance)]) -> impl Iterator<Item = Vec<u8>> {
    stances.chunks(ENTRIES_PER_DATAGRAM).map(|stances| {
        let mut datagram = MAGIC.to_vec();
        for (token, stance) in stances {
            let (letter, number) = match *stance {
                Stance::Holding { since } => (b'H', since),
                Stance::Waiting { rank } => (b'W', rank),
                Stance::Gone => (b'G', 0),
            };
            datagram.extend(token.as_bytes());
            datagram.push(letter);
            datagram.extend(number.to_be_bytes());
        }
        datagram
    })
}

/// Skips what it does not understand.
pub fn decode(datagram: &[u8]) -> impl Iterator<Item = (Uuid, Stance)> {
    datagram.strip_prefix(MAGIC).unwrap_or_default().chunks_exact(ENTRY).filter_map(|entry| {
        let (token, rest) = entry.split_first_chunk()?;
        let (letter, number) = rest.split_first()?;
        let number = u64::from_be_bytes(number.try_into().ok()?);
        let stance = match letter {
            b'H' => Stance::Holding { since: number },
            b'W' => Stance::Waiting { rank: number },
            b'G' => Stance::Gone,
            _ => return None,
        };
        Some((Uuid::from_bytes(*token), stance))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_stances_arrive_in_small_datagrams() {
        let kinds = [Stance::Holding { since: u64::MAX }, Stance::Waiting { rank: 2 }, Stance::Gone];
        let stances: Vec<_> = (0..1000).map(Uuid::from_u128).zip(kinds.into_iter().cycle()).collect();
        let datagrams: Vec<_> = encode(&stances).collect();
        assert!(datagrams.iter().all(|datagram| datagram.len() <= MAX_SIZE));
        assert_eq!(datagrams.iter().flat_map(|datagram| decode(datagram)).collect::<Vec<_>>(), stances);
    }

    #[test]
    fn other_datagrams_say_nothing() {
        for datagram in [&b""[..], b"baryon1 too short", &[b'H'; 200]] {
            assert_eq!(decode(datagram).count(), 0);
        }
    }
}

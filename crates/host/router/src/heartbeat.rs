//! The datagram in which a host tells another its state on the routers that they share.
//!
//! After the magic come entries of 25 bytes: an election's token, a letter for the state, and its number.

use uuid::Uuid;

use crate::election::HaState;

/// The UDP port on each host's election address.
pub const PORT: u16 = 9697;

const MAGIC: &[u8] = b"baryon1";
const ENTRY: usize = 25;

/// Fits the smallest MTU that IPv6 allows, so that no heartbeat is fragmented.
const ENTRIES_PER_DATAGRAM: usize = 48;
pub const MAX_SIZE: usize = MAGIC.len() + ENTRIES_PER_DATAGRAM * ENTRY;

pub fn encode(states: &[(Uuid, HaState)]) -> impl Iterator<Item = Vec<u8>> {
    states.chunks(ENTRIES_PER_DATAGRAM).map(|states| {
        let mut datagram = MAGIC.to_vec();
        for (token, state) in states {
            let (letter, number) = match *state {
                HaState::Active { since } => (b'H', since),
                HaState::Standby { rank } => (b'W', rank),
                HaState::Gone => (b'G', 0),
            };
            datagram.extend(token.as_bytes());
            datagram.push(letter);
            datagram.extend(number.to_be_bytes());
        }
        datagram
    })
}

/// Skips what it does not understand.
pub fn decode(datagram: &[u8]) -> impl Iterator<Item = (Uuid, HaState)> {
    datagram.strip_prefix(MAGIC).unwrap_or_default().chunks_exact(ENTRY).filter_map(|entry| {
        let (token, rest) = entry.split_first_chunk()?;
        let (letter, number) = rest.split_first()?;
        let number = u64::from_be_bytes(number.try_into().ok()?);
        let state = match letter {
            b'H' => HaState::Active { since: number },
            b'W' => HaState::Standby { rank: number },
            b'G' => HaState::Gone,
            _ => return None,
        };
        Some((Uuid::from_bytes(*token), state))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_states_arrive_in_small_datagrams() {
        let kinds = [HaState::Active { since: u64::MAX }, HaState::Standby { rank: 2 }, HaState::Gone];
        let states: Vec<_> = (0..1000).map(Uuid::from_u128).zip(kinds.into_iter().cycle()).collect();
        let datagrams: Vec<_> = encode(&states).collect();
        assert!(datagrams.iter().all(|datagram| datagram.len() <= MAX_SIZE));
        assert_eq!(datagrams.iter().flat_map(|datagram| decode(datagram)).collect::<Vec<_>>(), states);
    }

    #[test]
    fn other_datagrams_say_nothing() {
        for datagram in [&b""[..], b"baryon1 too short", &[b'H'; 200]] {
            assert_eq!(decode(datagram).count(), 0);
        }
    }
}

//! The datagram in which a host tells another its state on the routers that they share.
//!
//! After the magic come entries of 25 bytes: an election's token, a letter for the state, and its number. Release
//! 0.1 only compares those numbers, so they sort as the claims and ranks do. It skips the first entry, whose number is
//! the milliseconds for which the sender may be silent.

use std::cmp::Reverse;
use std::time::Duration;

use uuid::Uuid;

use crate::election::{Claim, HaState, Rank};

/// The UDP port on each host's election address. Connections are copied over the TCP port of this number.
pub const PORT: u16 = 9697;

const MAGIC: &[u8] = b"baryon1";
const ENTRY: usize = 25;

/// Fits the smallest MTU that IPv6 allows, so that no heartbeat is fragmented.
const ENTRIES_PER_DATAGRAM: usize = 48;
pub const MAX_SIZE: usize = MAGIC.len() + ENTRIES_PER_DATAGRAM * ENTRY;

/// A number's flags are above these bits.
const VALUE_BITS: usize = 56;
const MAX_VALUE: u64 = (1 << VALUE_BITS) - 1;

pub fn encode(states: &[(Uuid, HaState)], dead_interval: Duration) -> impl Iterator<Item = Vec<u8>> {
    states.chunks(ENTRIES_PER_DATAGRAM - 1).map(move |states| {
        let entries = states.iter().map(|&(token, state)| match state {
            HaState::Active(Claim { has_external_link, was_in_touch, since }) => {
                (token, b'H', pack([has_external_link, was_in_touch], MAX_VALUE - since.0))
            }
            HaState::Standby(Rank {
                lacks_external_link,
                is_leaving,
                lacks_connections,
                is_unproven,
                position,
            }) => (
                token,
                b'W',
                pack([lacks_external_link, is_leaving, lacks_connections, is_unproven], position.into()),
            ),
            HaState::Gone => (token, b'G', 0),
        });
        let mut datagram = MAGIC.to_vec();
        for (token, letter, number) in
            [(Uuid::nil(), b'D', dead_interval.as_millis() as u64)].into_iter().chain(entries)
        {
            datagram.extend(token.as_bytes());
            datagram.push(letter);
            datagram.extend(number.to_be_bytes());
        }
        datagram
    })
}

/// The sender's dead interval, if it gives one, and its states. Skips what it does not understand.
pub fn decode(datagram: &[u8]) -> (Option<Duration>, impl Iterator<Item = (Uuid, HaState)>) {
    let entries = datagram.strip_prefix(MAGIC).unwrap_or_default().chunks_exact(ENTRY).filter_map(|entry| {
        let (token, rest) = entry.split_first_chunk()?;
        let (letter, number) = rest.split_first()?;
        Some((Uuid::from_bytes(*token), *letter, u64::from_be_bytes(number.try_into().ok()?)))
    });
    let stated = entries.clone().find(|&(_, letter, _)| letter == b'D');
    let dead_interval = stated.map(|(.., millis)| Duration::from_millis(millis.min(u16::MAX.into())));
    let states = entries.filter_map(|(token, letter, number)| {
        let state = match letter {
            b'H' => {
                let ([has_external_link, was_in_touch], value) = unpack(number);
                HaState::Active(Claim { has_external_link, was_in_touch, since: Reverse(MAX_VALUE - value) })
            }
            b'W' => {
                let ([lacks_external_link, is_leaving, lacks_connections, is_unproven], value) =
                    unpack(number);
                let position = value.try_into().ok()?;
                HaState::Standby(Rank {
                    lacks_external_link,
                    is_leaving,
                    lacks_connections,
                    is_unproven,
                    position,
                })
            }
            b'G' => HaState::Gone,
            _ => return None,
        };
        Some((token, state))
    });
    (dead_interval, states)
}

fn pack<const N: usize>(flags: [bool; N], value: u64) -> u64 {
    flags.into_iter().fold(0, |bits, flag| bits << 1 | u64::from(flag)) << VALUE_BITS | value
}

fn unpack<const N: usize>(number: u64) -> ([bool; N], u64) {
    (std::array::from_fn(|place| number >> (VALUE_BITS + N - 1 - place) & 1 == 1), number & MAX_VALUE)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEAD_INTERVAL: Duration = Duration::from_millis(400);

    fn any_state(random: &mut fastrand::Rng, is_active: bool) -> HaState {
        let ([a, b, c, d], number) = ([(); 4].map(|()| random.bool()), random.u32(..3));
        if is_active {
            HaState::Active(Claim { has_external_link: a, was_in_touch: b, since: Reverse(number.into()) })
        } else {
            let position = number;
            HaState::Standby(Rank {
                lacks_external_link: a,
                is_leaving: b,
                lacks_connections: c,
                is_unproven: d,
                position,
            })
        }
    }

    #[test]
    fn a_thousand_states_arrive_in_small_datagrams() {
        let mut random = fastrand::Rng::with_seed(1);
        let states = (0..1000).map(|n| (Uuid::from_u128(n), any_state(&mut random, n % 2 == 0)));
        let states = Vec::from_iter(states.chain([(Uuid::max(), HaState::Gone)]));
        let datagrams: Vec<_> = encode(&states, DEAD_INTERVAL).collect();
        assert!(datagrams.iter().all(|it| it.len() <= MAX_SIZE && decode(it).0 == Some(DEAD_INTERVAL)));
        assert_eq!(datagrams.iter().flat_map(|datagram| decode(datagram).1).collect::<Vec<_>>(), states);
    }

    #[test]
    fn the_first_release_orders_the_numbers_as_this_one_does_and_is_waited_for_longer() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes = |state| encode(&[(Uuid::max(), state)], DEAD_INTERVAL).next();
        for round in 0..1000 {
            let [a, b] = [(); 2].map(|()| any_state(&mut random, round % 2 == 0));
            let order = match (a, b) {
                (HaState::Active(a), HaState::Active(b)) => a.cmp(&b),
                (HaState::Standby(a), HaState::Standby(b)) => a.cmp(&b),
                _ => unreachable!(),
            };
            assert_eq!(bytes(a).cmp(&bytes(b)), order);
        }
        let old = [MAGIC, &[0xff; 16], b"W", &2u64.to_be_bytes()].concat();
        let (dead_interval, mut states) = decode(&old);
        let rank = Rank { position: 2, ..Rank::default() };
        assert_eq!((dead_interval, states.next()), (None, Some((Uuid::max(), HaState::Standby(rank)))));
    }

    #[test]
    fn other_datagrams_say_nothing() {
        for datagram in [&b""[..], b"baryon1 too short", &[b'H'; 200]] {
            assert_eq!(decode(datagram).1.count(), 0);
        }
    }
}

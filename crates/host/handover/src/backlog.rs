//! A copy of the frames that wait in a tap's queue.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Four times the longest pause that Nova allows by default. An older frame is stale.
const MAX_AGE: Duration = Duration::from_secs(2);
/// What the new tap's queue can take at once.
pub const MAX_FRAMES: usize = 1000;
pub const MAX_BYTES: usize = 4 << 20;
/// Without vhost, QEMU reads frames that a pausing guest never gets: one that it purges, and one that it then holds.
const LOST_IN_QEMU: usize = 2;

#[derive(Default)]
pub struct Backlog {
    unread: VecDeque<(Instant, Vec<u8>)>,
    bytes: usize,
    last_read: VecDeque<(Instant, Vec<u8>)>,
    /// Those among `unread` that the tap had no room for.
    overflowed: u64,
}

impl Backlog {
    pub fn push(&mut self, at: Instant, frame: Vec<u8>) {
        self.bytes += frame.len();
        self.unread.push_back((at, frame));
    }

    /// Takes note of how many more frames the hypervisor has read, and the tap has dropped.
    ///
    /// A frame that was never copied makes this forget one too many, but only until the queue is next empty.
    pub fn advance(&mut self, now: Instant, read: u64, dropped: u64) {
        self.overflowed += dropped;
        // What a paused guest had no room for is still worth passing on. A running one has missed it for good.
        let done = if read > 0 { read + std::mem::take(&mut self.overflowed) } else { 0 };
        for _ in 0..done.min(self.unread.len() as u64) {
            let frame = self.pop();
            self.last_read.extend(frame);
        }
        self.last_read.drain(..self.last_read.len().saturating_sub(LOST_IN_QEMU));
        let is_stale = |(at, _): &(Instant, _)| now.saturating_duration_since(*at) > MAX_AGE;
        self.last_read.retain(|frame| !is_stale(frame));
        while self.unread.len() + LOST_IN_QEMU > MAX_FRAMES
            || self.bytes > MAX_BYTES
            || self.unread.front().is_some_and(is_stale)
        {
            self.pop();
        }
    }

    /// Oldest first.
    pub fn frames(&self) -> impl Iterator<Item = &[u8]> {
        self.last_read.iter().chain(&self.unread).map(|(_, frame)| &**frame)
    }

    fn pop(&mut self) -> Option<(Instant, Vec<u8>)> {
        self.unread.pop_front().inspect(|(_, frame)| self.bytes -= frame.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(frames: u8, at: Instant) -> Backlog {
        let mut backlog = Backlog::default();
        (0..frames).for_each(|number| backlog.push(at, vec![number]));
        backlog
    }

    fn numbers(backlog: &Backlog) -> Vec<u8> {
        backlog.frames().map(|frame| frame[0]).collect()
    }

    #[test]
    fn it_keeps_what_was_not_read_and_the_last_two_that_were_until_they_are_stale() {
        let now = Instant::now();
        let mut backlog = with(5, now);
        backlog.advance(now, 3, 0);
        assert_eq!(numbers(&backlog), [1, 2, 3, 4]);
        backlog.push(now + MAX_AGE, vec![5]);
        backlog.advance(now + MAX_AGE * 2, 0, 0);
        assert_eq!(numbers(&backlog), [5]);
    }

    #[test]
    fn what_the_tap_dropped_is_kept_only_while_the_guest_is_paused() {
        let now = Instant::now();
        let mut backlog = with(4, now);
        backlog.advance(now, 0, 2);
        assert_eq!(numbers(&backlog), [0, 1, 2, 3]);
        backlog.advance(now, 2, 0);
        assert_eq!(numbers(&backlog), [2, 3]);
    }

    #[test]
    fn a_flood_is_bounded() {
        let (now, mut backlog) = (Instant::now(), Backlog::default());
        for (size, most) in [(60, MAX_FRAMES), (60_000, MAX_BYTES / 60_000)] {
            (0..2000).for_each(|_| backlog.push(now, vec![0; size]));
            backlog.advance(now, 0, 0);
            assert!((most - LOST_IN_QEMU..=most).contains(&backlog.frames().count()));
        }
    }
}

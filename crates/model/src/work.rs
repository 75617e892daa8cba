//! Counts what a transaction does, so that a command's cost can be limited and tested without a clock.

use std::cell::Cell;
use std::io;

use serde::Serialize;

thread_local!(static LOOKUPS: Cell<u64> = const { Cell::new(0) });

/// Every table and index counts its steps here, so that no scan can go unnoticed.
pub(crate) fn count_lookup() {
    LOOKUPS.set(LOOKUPS.get() + 1);
}

/// How many records and index entries this thread has looked up since it began.
pub fn lookups() -> u64 {
    LOOKUPS.get()
}

/// What a transaction has done so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Work {
    /// Of records and index entries.
    pub lookups: u64,
    pub removals: u64,
    /// A record that is written twice counts twice.
    pub writes: u64,
    /// The index entries that the writes added and removed.
    pub keys: u64,
    /// The JSON of the writes after the first [`Work::SMALL`], if the transaction was asked to count it.
    pub bytes: u64,
}

impl Work {
    /// Nearly every command makes no more writes than this, and is spared their measuring.
    pub const SMALL: u64 = 10;

    /// What the writes cost the writer, in bytes. A byte takes it about 10 ns, on the way to the disk and the history.
    pub fn write_cost(&self) -> u64 {
        self.bytes + 1024 * self.writes + 64 * self.keys
    }

    /// As [`Self::write_cost`], with all else.
    pub fn cost(&self) -> u64 {
        self.write_cost() + 1024 * self.removals + 16 * self.lookups
    }
}

pub(crate) fn json_bytes(record: &impl Serialize) -> u64 {
    struct Counter(u64);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    // The store reports a record that cannot be written out.
    let _ = serde_json::to_writer(&mut counter, record);
    counter.0
}

//! The open connections. Anyone can open one, so when room runs out, those that have long been silent make way.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use baryon_telemetry::metrics::SERVER;
use tokio::sync::Notify;

/// A connection's read buffer starts at this size. It grows with what a client sends at once, and stays so.
const SMALL_BUFFER_BYTES: usize = 8 << 10;
const MAX_LARGE_BUFFERS: usize = 1000;

#[derive(Default)]
pub struct Connections {
    open: Mutex<HashMap<u64, Arc<Connection>>>,
    /// How many have ever been opened. That numbers them, and is the clock by which they age.
    opened: AtomicU64,
    large_buffers: AtomicUsize,
}

#[derive(Default)]
pub struct Connection {
    last_request: AtomicU64,
    /// Admitted requests of callers who have logged in. Admission bounds these, so they may stay.
    busy: AtomicUsize,
    unanswered_bytes: AtomicUsize,
    has_large_buffer: AtomicBool,
    eviction: Notify,
}

/// A connection's entry among the open ones, until it is dropped.
pub struct Registration {
    pub connection: Arc<Connection>,
    all: Arc<Connections>,
    number: u64,
}

/// Keeps a connection from being evicted, until it is dropped.
pub struct Busy(Arc<Connection>);

impl Connections {
    pub fn register(self: &Arc<Self>) -> Registration {
        let number = self.opened.fetch_add(1, Relaxed);
        let connection = Arc::new(Connection { last_request: number.into(), ..Connection::default() });
        self.open().insert(number, connection.clone());
        Registration { connection, all: self.clone(), number }
    }

    pub fn count(&self) -> usize {
        self.open().len()
    }

    pub fn make_room(&self) {
        self.evict_among(|_| true);
    }

    /// A tenth go at once, so that a flood does not cost a search for each of its connections.
    fn evict_among(&self, is_candidate: impl Fn(&Connection) -> bool) {
        let open = self.open();
        let idle = open.values().filter(|it| !it.is_busy() && is_candidate(it));
        let mut idle = Vec::from_iter(idle.map(|it| (it.last_request.load(Relaxed), it)));
        idle.sort_unstable_by_key(|(last_request, _)| *last_request);
        idle[..idle.len().div_ceil(10)].iter().for_each(|(_, it)| it.eviction.notify_one());
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u64, Arc<Connection>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Connection {
    pub fn busy(self: &Arc<Self>) -> Busy {
        self.busy.fetch_add(1, Relaxed);
        Busy(self.clone())
    }

    /// Returns when it has to make way. A request that was admitted since it was chosen saves it.
    pub async fn evicted(&self) {
        loop {
            self.eviction.notified().await;
            if !self.is_busy() {
                SERVER.http_connections_evicted.inc();
                return;
            }
        }
    }

    fn is_busy(&self) -> bool {
        self.busy.load(Relaxed) > 0
    }
}

impl Registration {
    pub fn note_read(&self, bytes: usize) {
        let Connection { unanswered_bytes, has_large_buffer, .. } = &*self.connection;
        if unanswered_bytes.fetch_add(bytes, Relaxed) + bytes >= SMALL_BUFFER_BYTES
            && !has_large_buffer.swap(true, Relaxed)
            && self.all.large_buffers.fetch_add(1, Relaxed) >= MAX_LARGE_BUFFERS
        {
            self.all.evict_among(|it| it.has_large_buffer.load(Relaxed));
        }
    }

    pub fn note_answer(&self) {
        self.connection.unanswered_bytes.store(0, Relaxed);
        self.connection.last_request.store(self.all.opened.load(Relaxed), Relaxed);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.all.open().remove(&self.number);
        self.all.large_buffers.fetch_sub(self.connection.has_large_buffer.load(Relaxed).into(), Relaxed);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.busy.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn open(count: usize) -> (Arc<Connections>, Vec<Registration>) {
        let all = Arc::<Connections>::default();
        let open = Vec::from_iter((0..count).map(|_| all.register()));
        (all, open)
    }

    fn evicted(open: &[Registration]) -> Vec<u64> {
        open.iter()
            .filter(|it| it.connection.evicted().now_or_never().is_some())
            .map(|it| it.number)
            .collect()
    }

    #[test]
    fn the_longest_silent_make_way_and_never_a_busy_one() {
        let (all, open) = open(31);
        let _before = open[0].connection.busy();
        open[1].note_answer();
        all.make_room();
        let _meanwhile = open[3].connection.busy();
        assert_eq!(evicted(&open), [2, 4]);
    }

    #[test]
    fn only_so_many_connections_keep_a_large_buffer() {
        let (all, open) = open(MAX_LARGE_BUFFERS + 2);
        for _ in 0..9 {
            open[0].note_read(SMALL_BUFFER_BYTES / 2);
            open[0].note_answer();
        }
        open[2..].iter().for_each(|it| it.note_read(SMALL_BUFFER_BYTES));
        assert!(evicted(&open).is_empty());
        open[1].note_read(SMALL_BUFFER_BYTES);
        assert_eq!(evicted(&open), Vec::from_iter(1..=101));
        drop(open);
        assert_eq!((all.count(), all.large_buffers.load(Relaxed)), (0, 0));
    }
}

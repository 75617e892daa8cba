//! Counts the server's work in steps: allocations, and look-ups in tables and indexes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use baryon_telemetry::metrics::SERVER;

/// What a thread is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Client,
    Http,
    /// And the other threads that the server starts itself.
    Writer,
    /// Follows the store for agents, in its own time.
    Watch,
}

thread_local! {
    pub static ROLE: Cell<Role> = const { Cell::new(Role::Writer) };
    static LOOKUPS_SEEN: Cell<u64> = const { Cell::new(0) };
}

static ON_WORKERS: AtomicU64 = AtomicU64::new(0);
static IN_TURNS: AtomicU64 = AtomicU64::new(0);
static ON_WRITER: AtomicU64 = AtomicU64::new(0);
static LIVE_BYTES: AtomicI64 = AtomicI64::new(0);
static PEAK_BYTES: AtomicI64 = AtomicI64::new(0);

/// Set once the metrics exist, since making them allocates.
static HAS_METRICS: OnceLock<()> = OnceLock::new();
static EARLIER_TURNS: AtomicU64 = AtomicU64::new(0);

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    /// Steps on the async workers, for which every connection waits.
    pub on_workers: u64,
    /// Steps from the request's first turn on, for which only its own project waits.
    pub in_turns: u64,
    /// Steps for which every write waits.
    pub on_writer: u64,
    /// How far the server's heap grew.
    pub bytes: u64,
}

/// The server must have nothing else to do meanwhile.
pub fn measure<T>(request: impl FnOnce() -> T) -> (T, Cost) {
    EARLIER_TURNS.store(SERVER.http_turns.get(), Relaxed);
    HAS_METRICS.get_or_init(|| ());
    let (steps, before) = ([&ON_WORKERS, &IN_TURNS, &ON_WRITER], LIVE_BYTES.load(Relaxed));
    steps.iter().for_each(|count| count.store(0, Relaxed));
    PEAK_BYTES.store(before, Relaxed);
    let outcome = request();
    let [on_workers, in_turns, on_writer] = steps.map(|count| count.load(Relaxed));
    (outcome, Cost { on_workers, in_turns, on_writer, bytes: PEAK_BYTES.load(Relaxed).abs_diff(before) })
}

pub fn heap_bytes() -> u64 {
    LIVE_BYTES.load(Relaxed).unsigned_abs()
}

fn note_bytes(bytes: i64) {
    if ROLE.get() != Role::Client {
        let live = LIVE_BYTES.fetch_add(bytes, Relaxed) + bytes;
        if live > PEAK_BYTES.load(Relaxed) {
            PEAK_BYTES.store(live, Relaxed);
        }
    }
}

/// Each thread counts its look-ups for itself, so they are collected whenever it allocates.
fn note_step() {
    let steps = match ROLE.get() {
        Role::Client | Role::Watch => return,
        Role::Writer => &ON_WRITER,
        Role::Http
            if HAS_METRICS.get().is_some() && SERVER.http_turns.get() > EARLIER_TURNS.load(Relaxed) =>
        {
            &IN_TURNS
        }
        Role::Http => &ON_WORKERS,
    };
    let lookups = baryon_model::lookups();
    steps.fetch_add(1 + lookups - LOOKUPS_SEEN.replace(lookups), Relaxed);
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work, and the counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note_step();
        note_bytes(layout.size() as i64);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        note_bytes(-(layout.size() as i64));
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

//! An admitted request, and the queues in which projects take turns.
//!
//! Short requests run on the async workers. Long work would hold up every connection there, so it runs on other
//! threads, a turn at a time. A request queues among its project's own before it queues among everyone's, so it
//! finds only a few of any other project ahead of it.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use baryon_telemetry::metrics::SERVER;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::block_in_place;

use super::admission::Charge;
use super::connections::Busy;

/// How many of a project's writes run at once. Each KiB of a body counts as one more, as it is that much more work.
const MAX_PROJECT_WRITES: u32 = 64;

/// A long read keeps a snapshot and part of its answer in memory, for as long as its client likes.
const MAX_PROJECT_LONG_READS: usize = 8;
const MAX_LONG_READS: usize = 256;

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

pub struct Queues {
    cores: Semaphore,
    long_reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
}

impl Queues {
    /// With two turns at least, so that one project never has them all. The store has the queue of all writes.
    pub fn of_server() -> Self {
        Self::new(CORES.max(2), MAX_LONG_READS, 0)
    }

    pub fn of_account() -> Self {
        Self::new((*CORES / 2).max(1), MAX_PROJECT_LONG_READS, MAX_PROJECT_WRITES as usize)
    }

    fn new(cores: usize, long_reads: usize, writes: usize) -> Self {
        let shared = |places| Arc::new(Semaphore::new(places));
        Self { cores: Semaphore::new(cores), long_reads: shared(long_reads), writes: shared(writes) }
    }
}

/// It lives until the last byte of the answer has left.
pub struct Permit {
    /// Among the project's writes, or among its long reads and the server's.
    places: Mutex<[Option<OwnedSemaphorePermit>; 2]>,
    is_long: AtomicBool,
    charge: Charge,
    _connection: Option<Busy>,
}

impl Permit {
    pub fn new(charge: Charge, connection: Option<Busy>) -> Self {
        Self { places: Mutex::default(), is_long: false.into(), charge, _connection: connection }
    }

    /// Waits behind the project's earlier writes.
    pub async fn queue_to_write(&self, body_bytes: usize) {
        let weight = (1 + body_bytes / 1024).min(MAX_PROJECT_WRITES as usize) as u32;
        let place = self.charge.queues.writes.clone().acquire_many_owned(weight).await.ok();
        *self.places() = [place, None];
    }

    /// Waits behind the project's earlier long reads.
    pub async fn queue_to_read(&self) {
        let own = self.charge.queues.long_reads.clone().acquire_owned().await.ok();
        let shared = self.charge.admission.queues.long_reads.clone().acquire_owned().await.ok();
        *self.places() = [own, shared];
    }

    pub fn has_place(&self) -> bool {
        self.places()[0].is_some()
    }

    /// Lets the project's next request run, because this one only waits from now on.
    pub fn step_aside(&self) {
        *self.places() = [None, None];
        self.is_long.store(false, Relaxed);
    }

    /// Runs a request's work: at once until it asks for [a turn](Self::next_turn), and from then on in turns.
    pub async fn run<T>(&self, mut work: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> T {
        loop {
            let step = if self.is_long.load(Relaxed) {
                let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
                self.in_turn(|| work.as_mut().poll(&mut Context::from_waker(&waker))).await
            } else {
                poll_fn(|cx| Poll::Ready(work.as_mut().poll(cx))).await
            };
            match step {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => pause(|_| {}).await,
            }
        }
    }

    pub fn take_turns(&self) {
        self.is_long.store(true, Relaxed);
    }

    /// Within [`Self::run`], goes on in the project's next turn.
    pub async fn next_turn(&self) {
        self.take_turns();
        pause(|cx| cx.waker().wake_by_ref()).await;
    }

    pub async fn in_turn<T>(&self, work: impl FnOnce() -> T) -> T {
        let _own = self.charge.queues.cores.acquire().await;
        let _shared = self.charge.admission.queues.cores.acquire().await;
        SERVER.http_turns.inc();
        block_in_place(work)
    }

    fn places(&self) -> MutexGuard<'_, [Option<OwnedSemaphorePermit>; 2]> {
        self.places.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns when the task is next woken.
fn pause(before: fn(&Context<'_>)) -> impl Future<Output = ()> {
    let mut before = Some(before);
    poll_fn(move |cx| match before.take() {
        Some(before) => {
            before(cx);
            Poll::Pending
        }
        None => Poll::Ready(()),
    })
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::mpsc;

    use super::super::admission::{Account, Admission};
    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_project_with_endless_long_work_leaves_others_a_core_and_the_workers() {
        let admission = Arc::new(Admission::default());
        let permit =
            |project: &str| Permit::new(admission.admit(Account::Project(project.into()), 0).unwrap(), None);
        let (started, mut starts) = tokio::sync::mpsc::unbounded_channel();
        let noisy = Vec::from_iter((0..CORES.max(2) + 1).map(|_| {
            let (permit, started, (hold, released)) =
                (permit("noisy"), started.clone(), mpsc::channel::<()>());
            tokio::spawn(async move {
                let permit = &permit;
                let work = async move {
                    permit.next_turn().await;
                    let _ = started.send(());
                    let _ = released.recv();
                };
                permit.run(pin!(work)).await;
            });
            hold
        }));
        for _ in 0..(*CORES / 2).max(1) {
            starts.recv().await;
        }

        let quiet = permit("quiet");
        assert_eq!(tokio::spawn(async move { quiet.in_turn(|| "served").await }).await.unwrap(), "served");
        assert!(starts.is_empty(), "the noisy project has more than half of the cores");
        drop(noisy);
    }
}

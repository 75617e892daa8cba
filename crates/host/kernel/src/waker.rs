//! Lets any thread or task ask a loop that polls for another pass, and the loop leave slow work to a thread.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};

use rustix::event::{EventfdFlags, eventfd};

use crate::error::{Context, Result};

#[derive(Debug, Clone)]
pub struct Waker(Arc<OwnedFd>);

impl Waker {
    pub fn new() -> Result<Self> {
        let counter = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).to(|| "make an eventfd")?;
        Ok(Self(Arc::new(counter)))
    }

    pub fn wake(&self) {
        // Fails only if the counter is full, and then the loop wakes anyway.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    /// Starts `work`, and wakes the loop when it is done.
    pub fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Job<T> {
        let (waker, done) = (self.clone(), Arc::<AtomicBool>::default());
        let flag = done.clone();
        let thread = thread::spawn(move || {
            let outcome = panic::catch_unwind(panic::AssertUnwindSafe(work));
            flag.store(true, SeqCst);
            waker.wake();
            outcome
        });
        Job { thread, done }
    }

    /// Whether it was woken since the last call.
    pub fn take(&self) -> bool {
        rustix::io::read(&self.0, &mut [0; 8]).is_ok()
    }
}

/// Work on a thread of its own, from [`Waker::spawn`].
pub struct Job<T> {
    thread: JoinHandle<thread::Result<T>>,
    done: Arc<AtomicBool>,
}

impl<T> Job<T> {
    pub fn is_done(&self) -> bool {
        self.done.load(SeqCst)
    }

    /// Waits for the work, and panics if that did.
    pub fn join(self) -> T {
        self.thread.join().flatten().unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}

impl AsFd for Waker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

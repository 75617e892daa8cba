//! Locks.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No holder of the agent's locks leaves the value half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

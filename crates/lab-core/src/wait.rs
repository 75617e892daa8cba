//! Waiting for what happens in another process.

use std::env;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything may take. Only a failure waits it out, so it suits the slowest machine.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Is set in the environment under an emulated processor, where polling goes on five times as long.
pub const EMULATED: &str = "BARYON_LAB_EMULATED";

/// Polls until `condition` holds. `what` completes "waiting until ...".
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let (start, timeout) = (Instant::now(), WAIT_TIMEOUT * env::var_os(EMULATED).map_or(1, |_| 5));
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < timeout, "gave up after {timeout:?} of waiting until {what}");
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
}

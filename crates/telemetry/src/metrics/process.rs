//! The metrics that Prometheus expects of every process.

use std::fs;
use std::sync::atomic::AtomicU64;
use std::time::SystemTime;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use rustix::param::{clock_ticks_per_second, page_size};

use super::{Count, Group, metrics};

metrics!(PROCESS: Process named "process" {
    /// Processor time, in the kernel and outside it.
    cpu_seconds: Counter<f64, AtomicU64>;
    /// Memory in use.
    resident_memory_bytes: Count;
    /// When the process started, since 1970.
    start_time_seconds: Count;
});

pub(super) fn register(registry: &mut Registry) {
    PROCESS.start_time_seconds.set(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
    PROCESS.register(registry);
    registry.register("baryon_build", "The version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
}

pub(super) fn measure() {
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    // Numbered as in proc_pid_stat(5). The second field is the program's name, which may hold anything.
    let after_name = stat.rsplit_once(") ").map_or("", |(_, rest)| rest);
    let field = |number: usize| after_name.split(' ').nth(number - 3)?.parse::<u64>().ok();
    let (Some(user), Some(system), Some(pages)) = (field(14), field(15), field(24)) else { return };
    let seconds = (user + system) as f64 / clock_ticks_per_second() as f64;
    PROCESS.cpu_seconds.inc_by((seconds - PROCESS.cpu_seconds.get()).max(0.0));
    PROCESS.resident_memory_bytes.set(pages * page_size() as u64);
}

//! How much memory a service uses.

use std::fs;

/// The proportional set size of a process and its descendants, in MiB. Pages that workers share count once.
pub fn of_tree(pid: u32) -> f64 {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).expect("a running process");
    let kib = rollup
        .lines()
        .find_map(|line| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
    kib.expect("a Pss line") / 1024.0 + children(pid).map(of_tree).sum::<f64>()
}

fn children(parent: u32) -> impl Iterator<Item = u32> {
    let pids = fs::read_dir("/proc")
        .expect("/proc")
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let line = format!("\nPPid:\t{parent}\n");
    pids.filter(move |pid| {
        fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| status.contains(&line))
    })
}

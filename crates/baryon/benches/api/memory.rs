//! How much memory a service uses.

use std::fs;

/// The proportional set size of a process and its descendants, in MiB. Pages that workers share count once.
pub fn of_tree(pid: u32) -> f64 {
    mebibytes(pid, "smaps_rollup", "Pss:").expect("a running process")
        + children(pid).map(of_tree).sum::<f64>()
}

/// The largest resident set that a process has had, in MiB.
#[allow(dead_code, reason = "not every benchmark asks")]
pub fn peak(pid: u32) -> f64 {
    peak_if_running(pid).expect("a running process")
}

pub fn peak_if_running(pid: u32) -> Option<f64> {
    mebibytes(pid, "status", "VmHWM:")
}

fn mebibytes(pid: u32, file: &str, label: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    let kib = text.lines().find_map(|line| line.strip_prefix(label))?;
    Some(kib.trim_end_matches("kB").trim().parse::<f64>().ok()? / 1024.0)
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

//! What a lab needs from the real machine.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

/// The programs that every cloud needs, each with its Debian package.
pub const PROGRAMS: &[(&str, &str)] = &[
    ("unshare", "util-linux"),
    ("nsenter", "util-linux"),
    ("setpriv", "util-linux"),
    ("mount", "mount"),
    ("ip", "iproute2"),
    ("nft", "nftables"),
    ("busybox", "busybox"),
];

/// The caller's `PATH`, then the places where an ordinary user's does not look, then the rig's clients.
pub(crate) static SEARCH_PATH: LazyLock<OsString> = LazyLock::new(|| {
    let mut path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    path.push(":/usr/sbin:/sbin");
    if let Some(rig) = crate::rig::home() {
        path.push(":");
        path.push(rig.join("clients/bin"));
    }
    path
});

pub fn search_path() -> &'static OsString {
    &SEARCH_PATH
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    env::split_paths(&*SEARCH_PATH).map(|directory| directory.join(name)).find(|path| path.is_file())
}

const RESTARTED: &str = "BARYON_LAB_IN_USER_NAMESPACE";

/// Whether [`gain_namespaces`] had to make a user namespace, which others must then join to enter a machine.
pub fn in_user_namespace() -> bool {
    env::var_os(RESTARTED).is_some()
}

/// Makes sure that this process may create and enter namespaces.
///
/// Without root it starts again, with the same arguments, as the root of a new user namespace: a process with
/// threads cannot join one. So call this before doing anything that must not happen twice.
pub fn gain_namespaces() -> Result<(), String> {
    const AS_ROOT: [&str; 2] = ["--user", "--map-root-user"];

    fn probe(options: &[&str]) -> Result<(), String> {
        let output = Command::new("unshare")
            .args(options)
            .args(["--net", "--mount", "--pid", "--fork", "--mount-proc", "true"])
            .output()
            .map_err(|error| format!("unshare: {error}"))?;
        let complaint = || String::from_utf8_lossy(&output.stderr).trim().to_owned();
        if output.status.success() { Ok(()) } else { Err(complaint()) }
    }

    static OUTCOME: LazyLock<Result<(), String>> = LazyLock::new(|| {
        let Err(mut cause) = probe(&[]) else { return Ok(()) };
        if !in_user_namespace() {
            let restart = |program| {
                let mut unshare = Command::new("unshare");
                unshare.args(AS_ROOT).arg(program).args(env::args_os().skip(1)).env(RESTARTED, "1").exec()
            };
            cause = match probe(&AS_ROOT) {
                Ok(()) => env::current_exe().map_or_else(|error| error, restart).to_string(),
                Err(cause) => cause,
            };
        }
        Err(format!(
            "cannot make namespaces ({cause}): run as root (in a container, a privileged one), \
             or allow unprivileged user namespaces"
        ))
    });
    OUTCOME.clone()
}

/// Whether `program` is installed. If not, says that the test is skipped, or fails it when `CI=true`.
#[track_caller]
#[must_use = "return from the test if this is false, or use `require!`"]
pub fn require(program: &str) -> bool {
    met(find_program(program).map(drop).ok_or_else(|| format!("{program} is not installed")))
}

/// As [`require`], for all that a [`Cloud`](crate::Cloud) needs.
#[track_caller]
#[must_use = "return from the test if this is false, or use `require_lab!`"]
pub fn require_namespaces() -> bool {
    PROGRAMS.iter().all(|(program, _)| require(program)) && met(gain_namespaces())
}

#[track_caller]
pub(crate) fn met(requirement: Result<(), String>) -> bool {
    let Err(lack) = requirement else { return true };
    assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{lack}, and CI skips no test");
    // Straight to the stream, because the test harness hides what a passing test prints.
    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: {lack}\n").as_bytes());
    false
}

/// Skips the calling test unless these programs are installed.
#[macro_export]
macro_rules! require {
    ($($program:expr),+) => {
        if $(!$crate::require($program))||+ {
            return;
        }
    };
}

/// Skips the calling test unless a lab can run here, with these further programs.
#[macro_export]
macro_rules! require_lab {
    ($($program:expr),*) => {
        if !$crate::require_namespaces() $(|| !$crate::require($program))* {
            return;
        }
    };
}

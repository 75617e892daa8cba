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
pub static SEARCH_PATH: LazyLock<OsString> = LazyLock::new(|| {
    let mut path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    path.push(":/usr/sbin:/sbin");
    if let Some(rig) = rig_home() {
        path.push(":");
        path.push(rig.join("clients/bin"));
    }
    path
});

/// Where `rig/install` puts its programs.
pub fn rig_home() -> Option<PathBuf> {
    let cache =
        env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    env::var_os("RIG_HOME").map(PathBuf::from).or_else(|| Some(cache?.join("baryon-rig")))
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

//! Defaults that depend on the machine.

use std::env;
use std::path::PathBuf;

use crate::reader::Reader;

pub(crate) fn state_path(_: &Reader) -> String {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let users = absolute("XDG_STATE_HOME").or_else(|| Some(absolute("HOME")?.join(".local/state")));
    let base = users.filter(|_| !rustix::process::geteuid().is_root()).unwrap_or_else(|| "/var/lib".into());
    base.join("baryon").to_string_lossy().into_owned()
}

/// Beside the server's, which belongs to another user.
pub(crate) fn agent_state_path(reader: &Reader) -> String {
    state_path(reader) + "-agent"
}

pub(crate) fn host_name(_: &Reader) -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

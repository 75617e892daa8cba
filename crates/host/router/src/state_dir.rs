//! The files through which the agent and the elector work together, whichever of them is running.
//!
//! ```text
//! /run/baryon-routers/
//!   roster.json            the elections to take part in; by the agent
//!   verdicts               a new number after each change of role; by the elector
//!   elector.lock           held while an elector runs
//!   <router id>/           marks the namespace as ours; locked by whoever changes that
//!     blueprint.json       by the agent
//!     nat.nft              the rules in force; by the agent
//!     active               present while this host holds the router; by the elector
//! ```
//!
//! Like the namespaces themselves, all of it is gone after a reboot.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use baryon_host_kernel::{Context, Result};
use baryon_model::RouterId;

use crate::config::RouterConfig;
use crate::diff::Role;

const DIRECTORY: &str = "/run/baryon-routers";
/// The file that gets a new number after each change of role.
pub const ROLE_CHANGES: &str = "verdicts";

const CONFIG: &str = "blueprint.json";

/// One router's directory, locked until this drops.
pub struct RouterStateDir {
    id: RouterId,
    _lock: File,
}

impl RouterStateDir {
    pub fn list() -> Vec<RouterId> {
        let entries = fs::read_dir(DIRECTORY).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// Needs no lock, for a quick look.
    pub fn role_of(id: RouterId) -> Role {
        if path(id).join("active").exists() { Role::Active } else { Role::Standby }
    }

    /// Whether the elector would find what it needs for a takeover.
    pub fn is_complete(id: RouterId) -> bool {
        path(id).join(CONFIG).exists()
    }

    pub fn is_locked(id: RouterId) -> bool {
        File::open(path(id)).is_ok_and(|directory| directory.try_lock().is_err())
    }

    pub fn create(id: RouterId) -> Result<Self> {
        make_directory(&path(id))?;
        Self::open(id)
    }

    pub fn open(id: RouterId) -> Result<Self> {
        let lock = File::open(path(id)).and_then(|file| file.lock().map(|()| file));
        Ok(Self { id, _lock: lock.to(|| format!("lock {}", path(id).display()))? })
    }

    pub fn delete(self) -> Result<()> {
        fs::remove_dir_all(path(self.id)).to(|| format!("remove {}", path(self.id).display()))
    }

    pub fn set_role(&self, role: Role) -> Result<()> {
        let marker = path(self.id).join("active");
        let set = if role == Role::Active { fs::write(&marker, "") } else { fs::remove_file(&marker) };
        match set {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            set => set.to(|| format!("change {}", marker.display())),
        }
    }

    pub fn config(&self) -> Option<RouterConfig> {
        serde_json::from_str(&read(&format!("{}/{CONFIG}", self.id))).ok()
    }

    pub fn save_config(&self, config: &RouterConfig) -> Result<()> {
        let json = serde_json::to_string_pretty(config).to(|| "encode a router")?;
        replace(&format!("{}/{CONFIG}", self.id), &json)
    }

    pub fn rules(&self) -> String {
        read(&format!("{}/nat.nft", self.id))
    }

    pub fn save_rules(&self, script: &str) -> Result<()> {
        replace(&format!("{}/nat.nft", self.id), script)
    }
}

pub fn path(name: impl ToString) -> PathBuf {
    Path::new(DIRECTORY).join(name.to_string())
}

/// Empty if there is no such file.
pub fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap_or_default()
}

/// A reader gets the old text or the new, never a part.
pub fn replace(name: &str, text: &str) -> Result<()> {
    if read(name) == text {
        return Ok(());
    }
    make_directory(Path::new(DIRECTORY))?;
    let (draft, path) = (&path(name).with_extension("new"), &path(name));
    fs::write(draft, text).and_then(|()| fs::rename(draft, path)).to(|| format!("write {}", path.display()))
}

/// For root alone, since the elections' tokens are in it.
fn make_directory(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).to(|| format!("make {}", path.display()))
}

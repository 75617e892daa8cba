//! Which files are read, and in what order.

use std::path::{Path, PathBuf};
use std::{fs, io};

use itertools::Itertools;

use crate::ini::{self, Entry};
use crate::{Error, Result};

/// The arguments of `--config-file` and `--config-dir`. A later file overrides an earlier one.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    pub files: Vec<PathBuf>,
    /// Each one's `*.conf` files are read after `files`, sorted by name.
    pub dirs: Vec<PathBuf>,
}

impl Sources {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.dirs.is_empty()
    }

    /// The entries of each file.
    pub(crate) fn read(&self) -> Result<Vec<Vec<Entry>>> {
        let mut paths = self.files.clone();
        for dir in &self.dirs {
            paths.extend(conf_files(dir).map_err(unreadable(dir))?);
        }
        paths.iter().map(|path| ini::parse(path, &fs::read(path).map_err(unreadable(path))?)).collect()
    }

    /// Looks for a file beside the config files, the last of them first.
    pub(crate) fn find(&self, name: &Path) -> Option<PathBuf> {
        if name.is_absolute() {
            return name.exists().then(|| name.to_owned());
        }
        let beside_files = self.files.iter().rev().filter_map(|file| file.parent());
        let dirs = self.dirs.iter().map(PathBuf::as_path).chain(beside_files);
        dirs.map(|dir| dir.join(name)).find(|path| path.exists())
    }
}

fn conf_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let is_conf = |name: &[u8]| name.ends_with(b".conf") && !name.starts_with(b".");
    let names: Vec<_> = fs::read_dir(dir)?.map_ok(|entry| entry.file_name()).try_collect()?;
    Ok(names.iter().filter(|it| is_conf(it.as_encoded_bytes())).map(|it| dir.join(it)).sorted().collect())
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Unreadable { path: path.to_owned(), cause }
}

//! Which files are read, and in what order.

use std::path::{Path, PathBuf};
use std::{fs, io};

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
    let mut paths = Vec::new();
    for entry in fs::read_dir(dir)? {
        let name = entry?.file_name();
        let bytes = name.as_encoded_bytes();
        if bytes.ends_with(b".conf") && !bytes.starts_with(b".") {
            paths.push(dir.join(name));
        }
    }
    paths.sort();
    Ok(paths)
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Unreadable { path: path.to_owned(), cause }
}

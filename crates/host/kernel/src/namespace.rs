//! Named network namespaces, kept as `ip netns` keeps them. They outlive the process that made them.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::thread;

use parking_lot::Mutex;
use rustix::mount::{self, MountPropagationFlags, UnmountFlags};
use rustix::thread::{LinkNameSpaceType, UnshareFlags};

use crate::error::{Context, Result};
use crate::netlink::Kernel;

const DIRECTORY: &str = "/run/netns";

#[derive(Debug)]
pub struct Namespace {
    name: String,
    file: File,
}

impl Namespace {
    /// Opens the namespace, and makes it first if need be.
    pub fn create(name: &str) -> Result<Self> {
        if let Some(existing) = Self::open(name)? {
            return Ok(existing);
        }
        let make = || {
            share_directory()?;
            File::create(path(name))?;
            on_own_thread(|| {
                enter_new()?;
                mount::mount_bind("/proc/thread-self/ns/net", path(name))
            })?;
            File::open(path(name))
        };
        Ok(Self { name: name.into(), file: make().to(|| format!("make the namespace {name}"))? })
    }

    pub fn open(name: &str) -> Result<Option<Self>> {
        let action = || format!("open the namespace {name}");
        let file = match File::open(path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.to(action)?,
        };
        // A crash between making the file and mounting on it leaves a plain file.
        let mounted = rustix::fs::fstatfs(&file).to(action)?.f_type == libc::NSFS_MAGIC;
        Ok(mounted.then(|| Self { name: name.into(), file }))
    }

    /// The names of all namespaces, whoever made them.
    pub fn list() -> Result<Vec<String>> {
        match fs::read_dir(DIRECTORY) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => {
                let entries = entries.to(|| format!("list {DIRECTORY}"))?;
                Ok(entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect())
            }
        }
    }

    /// Removes the name. The kernel frees the namespace, with its links, once nothing holds it open.
    pub fn delete(name: &str) -> Result<()> {
        // If it is still mounted after this, the removal says so.
        let _ = mount::unmount(path(name), UnmountFlags::DETACH);
        match fs::remove_file(path(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.to(|| format!("delete the namespace {name}")),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs `work` on a thread inside the namespace. Sockets that it opens and programs that it starts stay there.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        on_own_thread(|| {
            rustix::thread::move_into_link_name_space(self.as_fd(), Some(LinkNameSpaceType::Network))
                .to(|| format!("enter the namespace {}", self.name))?;
            work()
        })
    }

    /// Runs `work` in an empty namespace, which goes with the last socket or device that is open in it.
    pub fn run_in_new<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        on_own_thread(|| enter_new().to(|| "make a namespace").and_then(|()| work()))
    }

    pub fn kernel(&self) -> Result<Kernel> {
        self.run(Kernel::open)
    }
}

impl AsFd for Namespace {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// Whether the calling thread is in the namespace that the process started in.
pub(crate) fn is_initial() -> bool {
    fs::read_link("/proc/thread-self/ns/net").ok() == fs::read_link("/proc/self/ns/net").ok()
}

fn enter_new() -> rustix::io::Result<()> {
    // SAFETY: only unsharing the table of file descriptors can break another thread's assumptions.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }
}

fn path(name: &str) -> PathBuf {
    Path::new(DIRECTORY).join(name)
}

/// Makes the directory a shared mount, so that other mount namespaces see names come and go.
fn share_directory() -> io::Result<()> {
    // A second mount would hide the names under the first.
    static MOUNTING: Mutex<()> = Mutex::new(());
    let _mounting = MOUNTING.lock();
    fs::create_dir_all(DIRECTORY)?;
    let share = || mount::mount_change(DIRECTORY, MountPropagationFlags::SHARED | MountPropagationFlags::REC);
    if share().is_err() {
        mount::mount_bind_recursive(DIRECTORY, DIRECTORY)?;
        share()?;
    }
    Ok(())
}

/// A thread that ends with the work never has to find its way back to the first namespace.
pub fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

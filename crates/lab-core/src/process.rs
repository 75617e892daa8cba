//! Programs that run beside a test, and never outlive it.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use rustix::thread::move_into_link_name_space;

/// Runs `command` to its end, and returns what it printed. It must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let words = command.get_args().map(|word| word.display()).join(" ");
    let program = command.get_program().display();
    assert!(output.status.success(), "`{program} {words}`: {}\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

/// A running program. Dropping it is `kill -9`.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// The kernel kills the child when the thread that started it ends, so that thread waits for this to drop.
    _parent: mpsc::Sender<()>,
}

impl Process {
    /// Starts `command` on the real machine, with its output appended to `log`.
    pub fn spawn(command: Command, log: PathBuf) -> Self {
        Self::spawn_in(None, command, log)
    }

    pub(crate) fn spawn_in(pid_namespace: Option<File>, mut command: Command, log: PathBuf) -> Self {
        let open = || File::options().create(true).append(true).open(&log).expect("a log file");
        command.stdin(Stdio::null()).stdout(open()).stderr(open());
        // SAFETY: the closure makes one system call, and allocates nothing.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };

        let (started, outcome) = mpsc::channel();
        let (parent, dropped) = mpsc::channel();
        thread::spawn(move || {
            if let Some(namespace) = pid_namespace {
                move_into_link_name_space(namespace.as_fd(), None).expect("the machine's PID namespace");
            }
            let _ = started.send(command.spawn().map_err(|error| format!("cannot run {command:?}: {error}")));
            let _ = dropped.recv();
        });
        let child = outcome.recv().expect("a started process").unwrap_or_else(|error| panic!("{error}"));
        Self { child, log, _parent: parent }
    }

    /// Its id on the real machine.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// How it ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the status of a child")
    }

    /// As [`eventually`](crate::eventually), but fails at once if the process ends.
    #[track_caller]
    pub fn await_ready(&mut self, what: &str, mut is_ready: impl FnMut() -> bool) {
        crate::eventually(what, || match self.exit_status() {
            Some(status) => panic!("waiting until {what}, its process ended with {status}"),
            None => is_ready(),
        });
    }

    /// Stops it in its tracks, as a stalled machine would.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    /// Asks it to end, and waits until it has.
    pub fn terminate(mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        crate::wait_for("the process ends", || self.exit_status())
    }

    pub fn log(&self) -> String {
        read_log(&self.log)
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("a signal to a child");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// Prints a log's panics and its end if a test is failing.
pub fn show_on_failure(title: &str, path: &Path) {
    const LINES: usize = 40;
    if thread::panicking() {
        let log = read_log(path);
        let lines: Vec<&str> = log.lines().collect();
        let (earlier, last) = lines.split_at(lines.len().saturating_sub(LINES));
        eprintln!("---- log of {title} ----");
        // A backtrace pushes its own message out of the last lines.
        for panic in earlier.windows(2).filter(|pair| pair[0].contains("panicked at")) {
            eprintln!("{}\n...", panic.join("\n"));
        }
        eprintln!("{}", last.join("\n"));
    }
}

//! `baryon doctor`, `trace` and `history`, run as an operator runs them.

mod doctor;
mod history;
mod packets;
mod trace;

use std::process::Command;

use baryon_lab::{Cloud, Server, wait_for};
use serde_json::Value;

use crate::BARYON;

#[derive(Debug)]
struct Run {
    code: i32,
    out: String,
    err: String,
}

impl Run {
    fn of(mut command: Command, server: &Server, words: &str) -> Self {
        command.env_remove("OS_CLOUD").env("no_proxy", "*").envs(server.client_environment());
        let output = command.args(words.split(' ')).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), out, err }
    }

    fn on_loopback(server: &Server, words: &str) -> Self {
        Self::of(Command::new(BARYON), server, words)
    }

    fn in_lab(cloud: &Cloud, words: &str) -> Self {
        Self::of(cloud.controller.command(BARYON), &cloud.server, words)
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// Whether it fails with a finding or step that has these words, and with advice that has those.
    fn names(&self, fault: &str, remedy: &str) -> bool {
        let lines: Vec<_> = self.out.lines().map(str::trim).collect();
        let is_it = |pair: &[&str]| {
            (pair[0].starts_with("error") || pair[0].starts_with("STOP"))
                && pair[0].contains(fault)
                && pair[1].contains(remedy)
        };
        self.code == 1 && lines.windows(2).any(is_it)
    }
}

#[track_caller]
fn await_named(fault: &str, remedy: &str, run: impl Fn() -> Run) {
    let mut last = String::new();
    wait_for(&format!("it names {fault:?}, and advises {remedy:?}"), || {
        let run = run();
        if run.out != last {
            println!("{}{}", run.out, run.err);
            last.clone_from(&run.out);
        }
        run.names(fault, remedy).then_some(())
    });
}

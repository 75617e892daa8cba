//! How the demo looks in a terminal.

use std::env;
use std::io::{IsTerminal, Write, stdout};
use std::time::Instant;

const BOLD: u8 = 1;
const FAINT: u8 = 2;
const GREEN: u8 = 32;

pub struct Narrator {
    /// Whether a person is watching.
    styled: bool,
}

impl Narrator {
    pub fn new() -> Self {
        Self { styled: stdout().is_terminal() && env::var_os("NO_COLOR").is_none() }
    }

    /// A reader that has gone, such as `head`, is no reason to fail.
    pub fn say(&self, text: &str) {
        let _ = writeln!(stdout(), "{text}");
    }

    pub fn chapter(&self, title: &str) {
        self.say(&format!("\n{}", self.paint(BOLD, title)));
    }

    /// Shows `claim` as true once `prove` has returned, beside the evidence that it gives.
    pub fn step<T>(&self, claim: &str, prove: impl FnOnce() -> (T, String)) -> T {
        if self.styled {
            let _ = write!(stdout(), "  … {claim}\r").and_then(|()| stdout().flush());
        }
        let start = Instant::now();
        let (value, evidence) = prove();
        let took = self.paint(FAINT, &format!("{:>5} ms", start.elapsed().as_millis()));
        self.say(format!("  {} {claim:<44}{took}  {evidence}", self.paint(GREEN, "✓")).trim_end());
        value
    }

    /// A step that leaves nothing for later ones.
    pub fn check(&self, claim: &str, prove: impl FnOnce() -> String) {
        self.step(claim, || ((), prove()));
    }

    pub fn skip(&self, why: &str) {
        self.say(&self.paint(FAINT, &format!("  - {why}")));
    }

    pub fn command(&self, purpose: &str, command: &str) {
        self.say(&format!("  {}\n  {command}", self.paint(FAINT, &format!("# {purpose}"))));
    }

    fn paint(&self, style: u8, text: &str) -> String {
        if self.styled { format!("\x1b[{style}m{text}\x1b[0m") } else { text.into() }
    }
}

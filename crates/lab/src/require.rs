//! Skips a test whose programs are not installed.

use std::env;

use crate::{PROGRAMS, find_program, gain_namespaces};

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

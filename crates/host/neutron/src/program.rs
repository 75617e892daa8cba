//! The programs that Neutron's agents used. One that is not installed has left nothing.

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use baryon_host_kernel::{Context, Error, Result};

/// Returns its output, and nothing if there is no such program. `input` must be for one that prints little.
pub fn run(program: &'static str, arguments: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = match command.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        child => child.to(|| format!("run {program}"))?,
    };
    // If it stops reading, its own message says why.
    let _ = child.stdin.take().expect("it is piped").write_all(input.as_bytes());
    let output = child.wait_with_output().to(|| format!("wait for {program}"))?;
    if !output.status.success() {
        return Err(Error::Program {
            program,
            message: String::from_utf8_lossy(&output.stderr).trim().into(),
        });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

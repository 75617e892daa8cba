//! Man pages and shell completions, made from the command line's own definition.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

/// One page for each command.
pub fn write_pages(cli: Command, directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)
        .and_then(|()| clap_mangen::generate_to(cli, directory))
        .with_context(|| format!("cannot write to {}", directory.display()))
}

pub fn print_completions(cli: &Command, shell: Shell) -> Result<()> {
    // The generator would offer hidden commands too, and panics at a closed pipe.
    let commands = cli.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut public = Command::new("baryon")
        .version(env!("CARGO_PKG_VERSION"))
        .args(cli.get_arguments().cloned())
        .subcommands(commands);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public, "baryon", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

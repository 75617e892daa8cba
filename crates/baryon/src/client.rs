//! What the commands that ask the API have in common.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use baryon_openstack::Cloud;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(clap::Args)]
pub struct CloudArgs {
    /// The cloud's name in clouds.yaml [default: the OS_* variables]
    #[arg(long, global = true, env = "OS_CLOUD", value_name = "NAME")]
    os_cloud: Option<String>,
}

impl CloudArgs {
    pub fn open(&self) -> baryon_openstack::Result<Cloud> {
        Cloud::from_environment(self.os_cloud.as_deref())
    }
}

/// Users' text stays one value in a query.
pub fn query<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

pub fn read<T: DeserializeOwned>(answer: &Value) -> Result<T> {
    T::deserialize(answer).context("the server's answer makes no sense; is it Baryon?")
}

/// Prints a line in which no name can steer the terminal, or pass for another line.
pub fn say(line: impl Display) -> io::Result<()> {
    let tame =
        |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    writeln!(io::stdout(), "{}", String::from_iter(line.to_string().chars().map(tame)))
}

pub fn say_json(answer: &Value) -> io::Result<()> {
    writeln!(io::stdout(), "{answer:#}")
}

/// As with `grep`: 0 for yes, 1 for no, and 2 if there is no answer.
pub fn exit_code(answer: Result<bool>) -> ExitCode {
    match answer {
        Ok(yes) => u8::from(!yes).into(),
        Err(error) => {
            eprintln!("error: {error:#}");
            2.into()
        }
    }
}

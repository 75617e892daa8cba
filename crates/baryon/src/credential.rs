//! `baryon credential`: the tokens with which agents and external drivers dial the server.

use std::io::{self, Write};

use anyhow::{Context, Result};
use baryon_model::{CredentialId, CredentialRole};
use baryon_openstack::Cloud;
use serde_json::json;

use crate::client::CloudArgs;

const PATH: &str = "/v2.0/baryon/credentials";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cloud: CloudArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a token and print it. It cannot be shown again
    Issue {
        /// agent or driver
        role: CredentialRole,
        /// The agent's host, or the driver's name in the server's config
        name: String,
        /// The agent may not offer its host for routers, so it sees no packets but its own guests'
        #[arg(long)]
        no_routers: bool,
    },
    /// List the credentials, without their tokens
    List,
    /// End a credential, and the streams that were opened with it
    Revoke {
        /// As `list` shows it
        id: CredentialId,
    },
}

pub async fn run(Args { command, cloud }: Args) -> Result<()> {
    let cloud = cloud.open()?;
    match command {
        Command::Issue { role, name, no_routers } => {
            let mut credential = json!({"role": role, "name": name});
            if no_routers {
                credential["routers"] = false.into();
            }
            let answer = cloud.post(PATH, json!({"credential": credential})).await?;
            let token = answer["credential"]["token"].as_str().context("the server's answer has no token")?;
            Ok(writeln!(io::stdout(), "{token}")?)
        }
        Command::List => list(&cloud).await,
        Command::Revoke { id } => Ok(cloud.delete(&format!("{PATH}/{id}")).await?),
    }
}

async fn list(cloud: &Cloud) -> Result<()> {
    let answer = cloud.get(&format!("{PATH}?sort_key=name&sort_dir=asc")).await?;
    let credentials = answer["credentials"].as_array().context("the server's answer has no credentials")?;
    let rows = credentials.iter().map(|credential| {
        let [id, role, issued, name] =
            ["id", "role", "created_at", "name"].map(|key| credential[key].as_str().unwrap_or(""));
        [id, role, issued, name, if credential["routers"] == false { "  (no routers)" } else { "" }]
    });
    for [id, role, issued, name, limit] in [["ID", "ROLE", "ISSUED", "NAME", ""]].into_iter().chain(rows) {
        writeln!(io::stdout(), "{id:36}  {role:6}  {issued:20}  {}{limit}", name.escape_debug())?;
    }
    Ok(())
}

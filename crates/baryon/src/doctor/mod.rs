//! `baryon doctor`: asks the server, and with config files also looks for itself.

mod host;
pub mod services;
mod takeover;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use baryon_config::{AgentSettings, ServerSettings, Sources, Warning};
use baryon_explain::doctor::{Finding, Level};
use baryon_model::PortId;
use baryon_openstack::Cloud;
use serde_json::json;

use crate::client::{CloudArgs, query, read, say, say_json};
use crate::config::ConfigArgs;

const IF_UNANSWERED: &str =
    "Check your login. On the server's machine, run `baryon doctor --config-file FILE`, and read its log.";

#[derive(clap::Args)]
#[command(
    after_help = "With the server's config files, it tries them from here, which helps when the server does not \
                  start.\nExits with 0 if it finds no error, 1 if it does, and 2 if it cannot ask."
)]
pub struct Args {
    #[command(subcommand)]
    subject: Option<Subject>,
    #[command(flatten)]
    server: ConfigArgs,
    /// An INI file of this host's agent: checks its kernel, links and token too. May be repeated
    #[arg(long, value_name = "FILE")]
    agent_config_file: Vec<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    cloud: CloudArgs,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// Say why a port is not ACTIVE
    Port {
        /// Its id or name
        port: String,
    },
}

/// Returns whether it found no error.
pub async fn run(args: Args) -> Result<bool> {
    let findings = match &args.subject {
        Some(Subject::Port { port }) => of_port(&args.cloud.open()?, port).await?,
        None => of_cloud(&args).await?,
    };
    let is_healthy = findings.iter().all(|finding| finding.level != Level::Error);
    if args.json {
        say_json(&json!({"healthy": is_healthy, "findings": findings}))?;
    } else {
        findings.iter().try_for_each(show)?;
    }
    Ok(is_healthy)
}

async fn of_port(cloud: &Cloud, port: &str) -> Result<Vec<Finding>> {
    let id = match port.parse::<PortId>() {
        Ok(id) => id,
        Err(_) => {
            let named =
                cloud.get(&format!("/v2.0/ports?{}", query([("name", port), ("fields", "id")]))).await?;
            match named["ports"].as_array().context("the server's answer has no ports")?.as_slice() {
                [only] => read(&only["id"])?,
                all => bail!("{} ports have the name {port:?}: give an id", all.len()),
            }
        }
    };
    read(&cloud.get(&format!("/v2.0/baryon/ports/{id}/diagnosis")).await?["diagnosis"]["findings"])
}

async fn of_cloud(args: &Args) -> Result<Vec<Finding>> {
    let (cloud, mut findings) = (args.cloud.open(), Vec::new());
    let sources = args.server.sources();
    let server =
        (!sources.is_empty()).then(|| config("server", ServerSettings::load(&sources), &mut findings));
    let server = server.flatten();
    if let Some(settings) = &server {
        findings.extend(services::check(settings).await);
    }
    let sources = Sources { files: args.agent_config_file.clone(), dirs: Vec::new() };
    if !sources.is_empty()
        && let Some(settings) = config("agent", AgentSettings::load(&sources), &mut findings)
    {
        findings.extend(host::check(&settings, &server.unwrap_or_default().ml2, cloud.as_ref().ok()).await);
    }
    let answer = match cloud {
        Ok(cloud) => cloud.get("/v2.0/baryon/diagnosis").await,
        Err(error) if findings.is_empty() => return Err(error.into()),
        Err(error) => {
            let advice = "Set OS_CLOUD or the OS_* variables, to have agents and ports checked too.";
            findings.push(Finding::warning("api", format!("The server was not asked: {error}."), advice));
            return Ok(findings);
        }
    };
    match answer {
        Ok(answer) => {
            let told: Vec<Finding> = read(&answer["diagnosis"]["findings"])?;
            let news = Vec::from_iter(told.into_iter().filter(|finding| !findings.contains(finding)));
            findings.extend(news);
        }
        Err(error) if findings.is_empty() && matches!(error.status(), Some(400..500)) => {
            return Err(error.into());
        }
        Err(error) => findings.push(Finding::error("api", error, IF_UNANSWERED)),
    }
    Ok(findings)
}

fn config<T>(
    whose: &str,
    loaded: baryon_config::Result<(T, Vec<Warning>)>,
    findings: &mut Vec<Finding>,
) -> Option<T> {
    match loaded {
        Ok((settings, warnings)) => {
            findings.push(Finding::ok("config", format!("The {whose}'s config is valid.")));
            let advice = "`baryon config check` says what becomes of each key.";
            findings.extend(warnings.iter().map(|warning| Finding::warning("config", warning, advice)));
            Some(settings)
        }
        Err(error) => {
            let advice = format!("Correct that: the {whose} does not start with it.");
            findings.push(Finding::error("config", error, advice));
            None
        }
    }
}

fn show(Finding { level, subject, text, advice }: &Finding) -> std::io::Result<()> {
    say(format!("{:7}  {subject:9}  {text}", level.as_str()))?;
    advice.iter().try_for_each(|advice| say(format!("{:18}  -> {advice}", "")))
}

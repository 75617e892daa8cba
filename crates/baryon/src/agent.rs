//! `baryon agent`, and `baryon hand-back`, which undoes it.

use anyhow::{Context, Result};
use baryon_config::AgentSettings;
use baryon_telemetry::metrics::{AGENT, Endpoint};

use crate::client::say;
use crate::config::ConfigArgs;

pub async fn run(config: ConfigArgs) -> Result<()> {
    let settings = config.load_and_start_logging(AgentSettings::load, |it| &it.logging)?;
    if let Some(address) = settings.agent.metrics_listen {
        let started = Endpoint::new(&*AGENT, || ()).start(address).await;
        started.with_context(|| format!("[metrics] agent_listen: cannot listen on {address}"))?;
    }
    Ok(baryon_host_agent::run(settings, crate::systemd::notify_ready, crate::stop_signal()?).await?)
}

/// Returns whether the host is Neutron's alone.
pub fn hand_back(config: &ConfigArgs) -> Result<bool> {
    let waiting = baryon_host_agent::hand_back(&config.load(AgentSettings::load)?)?;
    waiting.iter().try_for_each(|what| say(format_args!("Neutron has yet to take over {what}.")))?;
    say(if waiting.is_empty() {
        "Nothing of Baryon's is at work here."
    } else {
        "Start its agents, and run this again."
    })?;
    Ok(waiting.is_empty())
}

//! `baryon agent`.

use anyhow::{Context, Result};
use baryon_config::AgentSettings;
use baryon_telemetry::metrics::{AGENT, Endpoint};

use crate::config::ConfigArgs;

pub async fn run(config: ConfigArgs) -> Result<()> {
    let settings = config.load_and_start_logging(AgentSettings::load, |it| &it.logging)?;
    if let Some(address) = settings.agent.metrics_listen {
        let started = Endpoint::new(&*AGENT, || ()).start(address).await;
        started.with_context(|| format!("[metrics] agent_listen: cannot listen on {address}"))?;
    }
    Ok(baryon_host_agent::run(settings, crate::systemd::notify_ready, crate::stop_signal()?).await?)
}

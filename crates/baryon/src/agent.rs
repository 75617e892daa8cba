//! `baryon agent`.

use anyhow::Result;
use baryon_config::AgentSettings;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::ConfigArgs;

pub async fn run(config: ConfigArgs) -> Result<()> {
    let settings = config.load(AgentSettings::load)?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // There is nothing to tidy up: guests keep their network while no agent runs.
    tokio::select! {
        outcome = baryon_host::agent::run(settings) => Ok(outcome?),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}

//! `baryon agent`.

use anyhow::Result;
use baryon_config::AgentSettings;

use crate::config::ConfigArgs;

pub async fn run(config: ConfigArgs) -> Result<()> {
    let settings = config.load(AgentSettings::load)?;
    let stop = crate::stop_signal()?;
    // There is nothing to tidy up: guests keep their network while no agent runs.
    tokio::select! {
        outcome = baryon_host::agent::run(settings, crate::systemd::notify_ready) => Ok(outcome?),
        () = stop => Ok(()),
    }
}

//! `baryon vif`: plugs and unplugs a port, for a hypervisor without Nova.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use baryon_config::AgentSettings;
use baryon_host::kernel::TapOptions;
use baryon_host::vif::{self, Style, Vif};
use baryon_model::{Mac, NetworkId, PortId};
use baryon_openstack::Cloud;
use serde::Deserialize;
use serde_json::json;

use crate::config::ConfigArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a port's tap, and print its name
    Plug {
        #[command(flatten)]
        target: Target,
        /// First bind the port to this host
        #[arg(long)]
        bind: bool,
        /// Then wait at most this long for the port to be ACTIVE
        #[arg(long, value_name = "SECONDS")]
        wait: Option<u32>,
        /// The user who may open the tap, besides root
        #[arg(long, value_name = "UID")]
        owner: Option<u32>,
        /// Make a tap with several queues
        #[arg(long)]
        multi_queue: bool,
    },
    /// Remove a port's tap
    Unplug {
        #[command(flatten)]
        target: Target,
        /// Also unbind the port, if it is bound to this host
        #[arg(long)]
        unbind: bool,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// The port's id or name
    port: String,
    /// The cloud's name in clouds.yaml [default: the OS_* variables]
    #[arg(long, env = "OS_CLOUD", value_name = "NAME")]
    os_cloud: Option<String>,
    /// This host's name [default: as in the agent's config]
    #[arg(long)]
    host: Option<String>,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Deserialize)]
struct Port {
    id: PortId,
    network_id: NetworkId,
    mac_address: Mac,
    status: String,
    /// Both are hidden from those who may not bind.
    #[serde(rename = "binding:host_id")]
    host: Option<String>,
    #[serde(rename = "binding:vif_type")]
    vif_type: Option<String>,
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Plug { target, bind, wait, owner, multi_queue } => {
            let cloud = target.cloud()?;
            let vif = bound_vif(&cloud, &target, bind).await?;
            vif::plug(&vif, TapOptions { owner, multi_queue })?;
            if let Some(seconds) = wait {
                await_active(&cloud, vif.port, Duration::from_secs(seconds.into())).await?;
            }
            println!("{}", vif.port.tap_name());
            Ok(())
        }
        Command::Unplug { target, unbind } => unplug(&target, unbind).await,
    }
}

async fn bound_vif(cloud: &Cloud, target: &Target, bind: bool) -> Result<Vif> {
    let (name, here) = (&target.port, target.host()?);
    let mut port = find(cloud, name).await?.with_context(|| format!("there is no port {name}"))?;
    let failed = |port: &Port| port.vif_type.as_deref() == Some("binding_failed");
    match port.host.as_deref().unwrap_or_default() {
        _ if port.vif_type.is_none() => {
            bail!("these credentials cannot see bindings: use an administrator's")
        }
        host if host == here && !(bind && failed(&port)) => {}
        host if bind && (host.is_empty() || failed(&port)) => port = set_host(cloud, port.id, &here).await?,
        "" => bail!("the port {name} is not bound: add --bind"),
        host => {
            bail!("the port {name} is bound to {host}, and this is {here}: unbind it there, or give --host")
        }
    }
    ensure!(
        !failed(&port),
        "the port {name} cannot be bound to {here}: is its agent running? The server's log says why"
    );
    let network = cloud.get(&format!("/v2.0/networks/{}", port.network_id)).await?;
    Ok(Vif {
        port: port.id,
        mac: port.mac_address,
        mtu: u32::deserialize(&network["network"]["mtu"]).context("the network has no MTU")?,
        style: Style::of(&port.vif_type.unwrap_or_default())?,
    })
}

async fn unplug(target: &Target, unbind: bool) -> Result<()> {
    // With an id this works while the server is down, and after the port was deleted.
    if let Ok(id) = target.port.parse() {
        vif::unplug(id)?;
        if !unbind {
            return Ok(());
        }
    }
    let cloud = target.cloud()?;
    let Some(port) = find(&cloud, &target.port).await? else {
        ensure!(target.port.parse::<PortId>().is_ok(), "there is no port {}: give its id", target.port);
        return Ok(());
    };
    vif::unplug(port.id)?;
    if unbind && port.host == Some(target.host()?) {
        set_host(&cloud, port.id, "").await?;
    }
    Ok(())
}

async fn find(cloud: &Cloud, port: &str) -> Result<Option<Port>> {
    let key = if port.parse::<PortId>().is_ok() { "id" } else { "name" };
    let query = form_urlencoded::Serializer::new(String::new()).append_pair(key, port).finish();
    let mut found = Vec::<Port>::deserialize(&cloud.get(&format!("/v2.0/ports?{query}")).await?["ports"])?;
    ensure!(found.len() <= 1, "{} ports are named {port}: give an id", found.len());
    Ok(found.pop())
}

async fn set_host(cloud: &Cloud, port: PortId, host: &str) -> Result<Port> {
    let reply = cloud.put(&format!("/v2.0/ports/{port}"), json!({"port": {"binding:host_id": host}})).await?;
    Ok(Port::deserialize(&reply["port"])?)
}

async fn await_active(cloud: &Cloud, id: PortId, patience: Duration) -> Result<()> {
    let start = Instant::now();
    while find(cloud, &id.to_string()).await?.is_none_or(|port| port.status != "ACTIVE") {
        ensure!(
            start.elapsed() < patience,
            "the port is not ACTIVE after {patience:?}: the agent's log says why"
        );
        tokio::time::sleep((start.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_secs(1)))
            .await;
    }
    Ok(())
}

impl Target {
    fn cloud(&self) -> Result<Cloud> {
        Ok(Cloud::from_environment(self.os_cloud.as_deref())?)
    }

    fn host(&self) -> Result<String> {
        match &self.host {
            Some(host) => Ok(host.clone()),
            None => Ok(AgentSettings::load(&self.config.sources())?.0.agent.host.into()),
        }
    }
}

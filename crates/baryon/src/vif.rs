//! `baryon vif`: plugs and unplugs a port, for a hypervisor without Nova.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use baryon_config::{AgentSettings, Backend};
use baryon_host_kernel::TapOptions;
use baryon_host_ovs::Database;
use baryon_host_vif::{self as vif, PlugOptions, Vif, VifKind};
use baryon_model::{FreeForm, Mac, NetworkId, PortId, VnicType};
use baryon_openstack::Cloud;
use serde::Deserialize;
use serde_json::json;

use crate::client::{CloudArgs, query};
use crate::config::ConfigArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a port's tap, connect it, and print its name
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
        /// On Open vSwitch, plug through a bridge of the port's own [default: [ovs] per_port_bridge]
        #[arg(long)]
        per_port_bridge: bool,
        /// For an offloaded port, the representor of its virtual function
        #[arg(long, value_name = "DEVICE")]
        representor: Option<String>,
    },
    /// Remove a port's tap, and whatever connects it
    Unplug {
        #[command(flatten)]
        target: Target,
        /// Also unbind the port, if it is bound to this host
        #[arg(long)]
        unbind: bool,
    },
    /// Remove the port bridges whose tap is gone, os-vif's too, and print their names
    ///
    /// Run it while Nova plugs nothing on this host, such as at boot.
    Clean {
        #[command(flatten)]
        config: ConfigArgs,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// The port's id or name
    port: String,
    #[command(flatten)]
    cloud: CloudArgs,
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
    /// Hidden from those who may not bind.
    #[serde(flatten)]
    binding: Option<Binding>,
}

/// Under its own names, or as part of a port.
#[derive(Deserialize)]
struct Binding {
    #[serde(alias = "binding:host_id")]
    host: Option<String>,
    #[serde(alias = "binding:vif_type")]
    vif_type: String,
    #[serde(alias = "binding:vnic_type")]
    vnic_type: VnicType,
    #[serde(alias = "binding:vif_details")]
    vif_details: FreeForm,
}

pub async fn run(command: Command) -> Result<()> {
    match command {
        Command::Plug { target, bind, wait, owner, multi_queue, per_port_bridge, representor } => {
            let (cloud, settings) = (target.cloud.open()?, target.settings()?);
            let options = PlugOptions {
                integration_bridge: settings.ovs.integration_bridge.to_string(),
                port_bridge: per_port_bridge || settings.ovs.per_port_bridge,
                representor,
            };
            let vif = bound_vif(&cloud, &target.port, &settings.agent.host, bind, options).await?;
            let database = Database::new(&settings.ovs.ovsdb_connection)?;
            let device = vif::plug(&vif, TapOptions { owner, multi_queue }, &database)?;
            if let Some(seconds) = wait {
                await_active(&cloud, vif.port, Duration::from_secs(seconds.into())).await?;
            }
            println!("{device}");
        }
        Command::Unplug { target, unbind } => unplug(&target, unbind).await?,
        Command::Clean { config } => {
            let settings = AgentSettings::load(&config.sources())?.0;
            let removed = vif::clean(&Database::new(&settings.ovs.ovsdb_connection)?)?;
            removed.iter().for_each(|name| println!("{name}"));
        }
    }
    Ok(())
}

async fn bound_vif(cloud: &Cloud, name: &str, here: &str, bind: bool, options: PlugOptions) -> Result<Vif> {
    let port = find(cloud, name).await?.with_context(|| format!("there is no port {name}"))?;
    let active = port.binding.context("these credentials cannot see bindings: use an administrator's")?;
    let failed = |binding: &Binding| binding.vif_type == "binding_failed";
    let binding = match active.host.as_deref().unwrap_or_default() {
        host if host == here && !(bind && failed(&active)) => active,
        host if bind && (host.is_empty() || failed(&active)) => set_host(cloud, port.id, here).await?,
        "" => bail!("the port {name} is not bound: add --bind"),
        host => inactive_binding(cloud, port.id, here).await?.with_context(|| {
            format!("the port {name} is bound to {host}, and this is {here}: unbind it there, or give --host")
        })?,
    };
    ensure!(
        !failed(&binding),
        "the port {name} cannot be bound to {here}: is its agent running? The server's log says why"
    );
    let network = cloud.get(&format!("/v2.0/networks/{}", port.network_id)).await?;
    Ok(Vif {
        port: port.id,
        mac: port.mac_address,
        mtu: u32::deserialize(&network["network"]["mtu"]).context("the network has no MTU")?,
        kind: VifKind::of(&binding.vif_type, binding.vnic_type, &binding.vif_details, options)?,
    })
}

/// The one that a migration to this host has made.
async fn inactive_binding(cloud: &Cloud, port: PortId, here: &str) -> Result<Option<Binding>> {
    match cloud.get(&format!("/v2.0/ports/{port}/bindings")).await {
        // A port that no guest owns cannot have one.
        Err(error) if error.status() == Some(400) => Ok(None),
        reply => {
            let bindings = Vec::<Binding>::deserialize(&reply?["bindings"])?;
            Ok(bindings.into_iter().find(|binding| binding.host.as_deref() == Some(here)))
        }
    }
}

async fn unplug(target: &Target, unbind: bool) -> Result<()> {
    let settings = target.settings()?;
    let connection = &settings.ovs.ovsdb_connection;
    let has_switch = settings.agent.backend == Backend::Ovn
        || connection.strip_prefix("unix:").is_none_or(|socket| Path::new(socket).exists());
    let database = has_switch.then(|| Database::new(connection)).transpose()?;
    // With an id this works while the server is down, and after the port was deleted.
    let id = target.port.parse().ok();
    if let Some(id) = id {
        vif::unplug(id, database.as_ref())?;
        if !unbind {
            return Ok(());
        }
    }
    let cloud = target.cloud.open()?;
    let Some(port) = find(&cloud, &target.port).await? else {
        ensure!(id.is_some(), "there is no port {}: give its id", target.port);
        return Ok(());
    };
    if id.is_none() {
        vif::unplug(port.id, database.as_ref())?;
    }
    if unbind && port.binding.and_then(|binding| binding.host).is_some_and(|host| host == settings.agent.host)
    {
        set_host(&cloud, port.id, "").await?;
    }
    Ok(())
}

async fn find(cloud: &Cloud, port: &str) -> Result<Option<Port>> {
    let key = if port.parse::<PortId>().is_ok() { "id" } else { "name" };
    let query = query([(key, port)]);
    let mut found = Vec::<Port>::deserialize(&cloud.get(&format!("/v2.0/ports?{query}")).await?["ports"])?;
    ensure!(found.len() <= 1, "{} ports are named {port}: give an id", found.len());
    Ok(found.pop())
}

async fn set_host(cloud: &Cloud, port: PortId, host: &str) -> Result<Binding> {
    let reply = cloud.put(&format!("/v2.0/ports/{port}"), json!({"port": {"binding:host_id": host}})).await?;
    Ok(Binding::deserialize(&reply["port"])?)
}

async fn await_active(cloud: &Cloud, id: PortId, timeout: Duration) -> Result<()> {
    let start = Instant::now();
    while find(cloud, &id.to_string()).await?.is_none_or(|port| port.status != "ACTIVE") {
        ensure!(
            start.elapsed() < timeout,
            "the port is not ACTIVE after {timeout:?}: the agent's log says why"
        );
        tokio::time::sleep((start.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_secs(1)))
            .await;
    }
    Ok(())
}

impl Target {
    fn settings(&self) -> Result<AgentSettings> {
        let mut settings = AgentSettings::load(&self.config.sources())?.0;
        if let Some(host) = &self.host {
            settings.agent.host = host.into();
        }
        Ok(settings)
    }
}

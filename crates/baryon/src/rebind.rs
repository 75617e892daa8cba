//! `baryon rebind`: turns running guests' bindings from `bridge` into `tap`, which is all that a newer Nova takes.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use crate::client::{CloudArgs, query, read, say};

#[derive(clap::Args)]
pub struct Args {
    /// Only the ports on this host. May be repeated
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    #[command(flatten)]
    cloud: CloudArgs,
}

#[derive(Deserialize)]
struct Port {
    id: String,
    device_owner: String,
    #[serde(rename = "binding:host_id")]
    host: String,
}

/// Returns whether none is left as `bridge`.
pub async fn run(Args { host, cloud }: Args) -> Result<bool> {
    let cloud = cloud.open()?;
    let fields = ["id", "device_owner", "binding:host_id"].map(|name| ("fields", name));
    let hosts = host.iter().map(|host| ("binding:host_id", host.as_str()));
    let filter = query(fields.into_iter().chain(hosts).chain([("binding:vif_type", "bridge")]));
    let (mut changed, mut left, mut marker) = (0, std::collections::BTreeSet::new(), String::new());
    loop {
        let ports: Vec<Port> =
            read(&cloud.get(&format!("/v2.0/ports?{filter}&limit=1000&marker={marker}")).await?["ports"])?;
        let Some(last) = ports.last() else { break };
        marker = last.id.clone();
        for Port { id, host, .. } in
            ports.into_iter().filter(|port| port.device_owner.starts_with("compute:"))
        {
            let name = String::from_iter(form_urlencoded::byte_serialize(host.as_bytes()));
            let answer =
                cloud.put(&format!("/v2.0/ports/{id}/bindings/{name}"), json!({"binding": {}})).await;
            let answer =
                answer.context("cannot change a binding, which takes a login with the role service")?;
            if answer["binding"]["vif_type"] == "bridge" { _ = left.insert(host) } else { changed += 1 }
        }
    }
    say(format_args!("{changed} ports have become tap."))?;
    for host in &left {
        say(format_args!(
            "Those on {host} stay bridge: its agent must be running, with [linux_bridge] host_vif_type = tap."
        ))?;
    }
    Ok(left.is_empty())
}

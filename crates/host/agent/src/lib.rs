//! `baryon agent`: follows this host's plan, builds it, and reports back.
//!
//! Talking to the server is asynchronous. Building is one plain thread, which takes whatever has arrived and
//! converges on the result. Forwarding needs neither: the agent may be killed at any moment.

mod features;
mod hand_back;
mod host;
mod reports;
mod saved_plan;
mod server;
mod stream;
mod takeover;
mod watch;

pub use features::Features;
pub use hand_back::hand_back;

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use baryon_config::{AgentSettings, Backend};
use baryon_host_bridge::Fabric;
use baryon_host_kernel::{Context, Error, Result, Waker};
use baryon_protocol::VERSION;
use baryon_protocol::agent::{Hello, OvnTaps, REPORT_PATH, Report, Routed, Routing, Sriov, WATCH_PATH};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tracing::warn;

use crate::host::Host;
use crate::reports::Outbox;
use crate::saved_plan::SavedPlan;
use crate::server::Server;

const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

/// Calls `started` once the settings have proved usable, with or without a server. Runs until `stop`, unless it cannot go on.
pub async fn run(
    settings: AgentSettings,
    started: impl FnOnce(),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let server = Server::new(&settings.agent)?;
    let (waker, outbox) = (Waker::new()?, Arc::new(Outbox::default()));
    let (hello, saved) = (hello(&settings), SavedPlan::new(&settings.agent));
    let host = Host::open(&settings, waker.clone(), outbox.clone())?;

    let (updates, inbox) = mpsc::channel();
    let (ended, end) = oneshot::channel();
    let runtime = Handle::current();
    let build = move || {
        let _entered = runtime.enter();
        ended.send(host.run(&inbox))
    };
    thread::Builder::new().name("host".into()).spawn(build).to(|| "start a thread")?;
    started();

    let deliver = |update| {
        // If nobody takes it, the thread has ended, and so does this function.
        let _ = updates.send(update);
        waker.wake();
    };
    tokio::select! {
        never = watch::follow(&server, &settings.agent, hello, &saved, deliver) => match never {},
        never = outbox.send_to(&server) => match never {},
        outcome = end => return outcome.unwrap_or_else(|_| Err(Error::Refused("the agent has crashed".into()))),
        () = stop => {}
    }
    // There is nothing to tidy up: guests keep their network while no agent runs.
    let goodbye = Report { stopping: true, ..Report::default() };
    let _ = tokio::time::timeout(GOODBYE_TIMEOUT, server.post(REPORT_PATH, &goodbye)).await;
    Ok(())
}

/// Whether the first server takes the token for this host. Returns its URL.
pub async fn try_token(settings: &AgentSettings) -> Result<String> {
    let server = Server::new(&settings.agent)?;
    // The server looks at the token before the versions, so this registers nothing and is no heartbeat.
    let hello = Hello { versions: Vec::new(), ..hello(settings) };
    let answer = server.post_for(|&status| status == 400, WATCH_PATH, &hello).await;
    let url = server.url();
    answer.map(|_| url.into()).map_err(|cause| Error::Refused(format!("{url}: {cause}")))
}

fn hello(settings: &AgentSettings) -> Hello {
    let (agent, functions) = (&settings.agent, &settings.sriov_nic.physical_device_mappings.0);
    Hello {
        versions: vec![VERSION],
        announcement: baryon_model::Software::this_release().into(),
        host: agent.host.clone(),
        linux_bridge: (agent.backend == Backend::LinuxBridge).then(|| Fabric::new(settings).mappings),
        ovn_taps: settings.ovs.plug_taps.then(|| OvnTaps { local_ip: settings.vxlan.endpoint() }),
        handover: baryon_host_handover::address(agent).unwrap_or_else(|error| {
            warn!("migrating guests will lose the frames of their pause: {error}");
            None
        }),
        routed: (agent.backend == Backend::Routed).then(|| Routed {
            physnets: settings.routed.physical_networks.clone(),
            local_ips: settings.routed.local_ips.clone(),
        }),
        sriov: (!functions.is_empty()).then(|| Sriov {
            device_mappings: functions.clone(),
            bandwidth: settings.sriov_providers.bandwidth(),
        }),
        routing: (agent.run_routers && agent.backend != Backend::Routed)
            .then_some(Routing { election_ip: agent.election_ip }),
    }
}

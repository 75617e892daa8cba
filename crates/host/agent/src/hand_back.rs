//! The way back: gives this host to Neutron's agents again, and again leaves no port without a firewall.

use baryon_config::{AgentSettings, Backend};
use baryon_host_kernel::{Context, Error, Kernel, Result, nft};
use baryon_host_neutron::firewall::{Rules, offer_zones};
use baryon_host_neutron::processes;

use crate::saved_plan::SavedPlan;
use crate::takeover;

/// Run it before Neutron's agents start, and then until nothing waits for them. Returns what does.
pub fn hand_back(settings: &AgentSettings) -> Result<Vec<String>> {
    if processes::runs_baryon_agent() {
        return Err(Error::Refused("baryon agent runs on this host: stop it first".into()));
    }
    SavedPlan::new(&settings.agent).remove().to(|| "remove the saved plan")?;
    let routers = baryon_host_router::hand_back()?;
    let mut waiting = Vec::from_iter(routers.iter().map(|id| format!("router {id}")));
    if settings.agent.backend == Backend::Ovn {
        let (kernel, switch) = (Kernel::open()?, takeover::switch(settings)?);
        for plugged in switch.plugged()? {
            switch.unplug(&plugged.device)?;
            kernel.link(&plugged.device)?.map_or(Ok(()), |link| kernel.delete_link(&link))?;
        }
        return Ok(waiting);
    }
    baryon_host_bridge::disown_tunnels()?;
    // It keeps guests' questions from the DHCP servers.
    nft::delete_tables(|name| name == "baryon-services")?;
    if processes::running_agent().is_none() && Rules::read()?.zones().is_empty() {
        offer_zones(&baryon_host_firewall::zones())?;
    }
    let (kernel, rules, before) = (Kernel::open()?, Rules::read()?, waiting.len());
    let neutrons = rules.protected_taps();
    for tap in baryon_host_firewall::filtered_taps()? {
        if !neutrons.contains(tap.as_str()) && kernel.link(&tap)?.is_some_and(|link| link.up) {
            waiting.push(format!("the firewall of {tap}"));
        }
    }
    if waiting.len() == before {
        nft::delete_tables(|name| name == "baryon" || name.starts_with("baryon-"))?;
    }
    Ok(waiting)
}

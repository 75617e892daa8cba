//! Neutron's agents hold their hosts' places, with their tunnel addresses, until `baryon agent` registers there.

use baryon_model::{Agent, Job, LinuxBridge, Meta, Routing, Software, Sriov};

use crate::draft::Draft;
use crate::raw::{Raw, Result};

/// The others have no record: every agent does the work of those for DHCP and metadata, and OVN tells of its chassis.
pub fn agent(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    let mut raw = std::mem::take(raw);
    let mut has: Raw = raw.take_any("configurations")?;
    let job = match raw.text("agent_type") {
        "Linux bridge agent" => Job::LinuxBridge(LinuxBridge {
            interface_mappings: has.take_any("interface_mappings")?,
            bridge_mappings: has.take_any("bridge_mappings")?,
            local_ip: has.take("tunneling_ip")?,
            ..LinuxBridge::default()
        }),
        "NIC Switch agent" => {
            Job::Sriov(Sriov { device_mappings: has.take_any("device_mappings")?, ..Sriov::default() })
        }
        "L3 agent" => Job::Routing(Routing { election_ip: has.take("election_ip")? }),
        _ => return Ok(()),
    };
    // The source may be another Baryon.
    let features = raw.take_any("features")?;
    let software = raw.take::<Option<_>>("release")?.map(|release| Software { release, features });
    let (created_at, updated_at) = (draft.began, draft.began);
    let agent = Agent {
        id: raw.take("id")?,
        meta: Meta {
            description: raw.take_any("description")?,
            created_at,
            updated_at,
            revision: 1,
            ..Meta::default()
        },
        host: raw.take("host")?,
        job,
        software,
        admin_up: raw.take("admin_state_up")?,
        // No port may be bound to it before Baryon's own has come.
        alive: false,
        stopped: false,
        draining: false,
        started_at: draft.began,
    };
    if !raw.has("alive") && agent.is_neutrons() {
        let text = format!(
            "It is dead. The DHCP servers and routers of its networks stay Neutron's until {} has switched.",
            agent.host
        );
        let advice = format!("If the host is gone: openstack network agent delete {}", agent.id);
        draft.warn(&format!("agent {}", agent.id), text, advice);
    }
    draft.put(agent);
    Ok(())
}

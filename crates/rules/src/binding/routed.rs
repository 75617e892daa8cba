//! The `routed` mechanism driver.
//!
//! Its guests' addresses become routes of their hosts, so it carries only flat networks: an operator made those.

use baryon_model::{FreeForm, VnicType};

use super::{BindContext, Offer};

pub(super) fn bind(BindContext { snapshot, binding, segments, .. }: &BindContext) -> Result<Offer, String> {
    let host = &binding.host;
    if binding.vnic_type != VnicType::Normal {
        return Err(format!("it only binds the vnic_type normal, not {}", binding.vnic_type));
    }
    let Some((agent, _)) = snapshot.agents.routed_on(host) else {
        return Err(format!("no agent with backend = routed has registered as {host}"));
    };
    if !agent.alive {
        return Err(format!("the routed agent on {host} is dead"));
    }
    let Some(segment) = segments.iter().find(|segment| agent.job.reaches(segment)) else {
        return Err(format!("the network is not flat on one of the [routed] physical_networks of {host}"));
    };
    let details = FreeForm::from_iter([("port_filter".into(), true.into())]);
    Ok(Offer { segment: segment.clone(), vif_type: "tap".into(), details })
}

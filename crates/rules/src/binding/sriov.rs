//! The `sriovnicswitch` mechanism driver. Nova chooses the function, and names it in `binding:profile`.

use baryon_model::{FreeForm, Segment, VnicType};

use super::{BindContext, Offer};

pub(super) const VNIC_TYPES: &[VnicType] = &[VnicType::Direct, VnicType::Macvtap, VnicType::DirectPhysical];

pub(super) fn bind(BindContext { snapshot, binding, segments, .. }: &BindContext) -> Result<Offer, String> {
    let (host, profile) = (&binding.host, &binding.profile);
    if !VNIC_TYPES.contains(&binding.vnic_type) {
        return Err(format!("it does not bind the vnic_type {}", binding.vnic_type));
    }
    if binding.is_offloaded() {
        return Err("a function in switchdev mode belongs to the switch that it offloads".into());
    }
    let Some((agent, _)) = snapshot.agents.sriov_on(host) else {
        return Err(format!("no agent with [sriov_nic] physical_device_mappings has registered as {host}"));
    };
    if !agent.alive {
        return Err(format!("the SR-IOV agent on {host} is dead"));
    }
    let wired_to = profile.physical_network();
    let fits = |segment: &&Segment| {
        agent.job.reaches(segment)
            && wired_to.is_none_or(|name| segment.physnet().is_some_and(|it| it == name))
    };
    let Some(segment) = segments.iter().find(fits) else {
        return Err(format!("the port's function on {host} is on no physical network of the port's network"));
    };
    let vlan = segment.segmentation_id().unwrap_or(0).to_string();
    Ok(Offer {
        segment: segment.clone(),
        vif_type: if binding.vnic_type == VnicType::DirectPhysical { "hostdev_physical" } else { "hw_veb" }
            .into(),
        details: FreeForm::from_iter([("port_filter".into(), false.into()), ("vlan".into(), vlan.into())]),
    })
}

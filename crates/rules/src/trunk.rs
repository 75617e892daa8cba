//! Trunks. A subport is a port like any other, which is bound wherever its parent is.

use std::collections::BTreeSet;

use baryon_model::{
    Binding, Capability, Host, Meta, Outcome, Port, PortId, Record, Role, Segment, Subport, Text, Trunk,
    TrunkId, VlanTag,
};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::segment::routed;
use crate::{Context, Error, Managed, Result, binding, budget, capability, set};

const SUBPORT_OWNER: &str = "trunk:subport";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub port_id: PortId,
    #[serde(default)]
    pub sub_ports: Vec<SubportRequest>,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub admin_state_up: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubportRequest {
    pub port_id: PortId,
    /// `vlan`, or `inherit` for the tag of the port's own VLAN network.
    pub segmentation_type: Option<Text>,
    pub segmentation_id: Option<i64>,
}

impl Managed for Trunk {
    type New = New;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<TrunkId> {
        check_requests(&new.sub_ports)?;
        let parent = cx.find_own::<Port>(new.port_id)?;
        ensure_in_no_trunk(cx, &parent)?;
        capability::ensure_offered(cx, Capability::Trunks)?;
        let admin_up = new.changes.admin_state_up.unwrap_or(true);
        let trunk = Self { id: cx.new_id::<Self>(), meta, parent: parent.id, admin_up };
        cx.put(trunk.clone());
        join(cx, &trunk, &new.sub_ports).map(|()| trunk.id)
    }

    fn update(cx: &mut Context, mut trunk: Self, changes: Changes) -> Result<()> {
        set(&mut trunk.admin_up, changes.admin_state_up);
        cx.put(trunk);
        Ok(())
    }

    fn delete(cx: &mut Context, trunk: &Self) -> Result<()> {
        ensure_unlocked(trunk)?;
        ids(cx.ports.by_parent(trunk.parent)).into_iter().for_each(|port| release(cx, port));
        cx.remove::<Self>(trunk.id);
        cx.touch::<Port>(trunk.parent);
        Ok(())
    }
}

pub(crate) fn add(cx: &mut Context, id: TrunkId, requests: &[SubportRequest]) -> Result<()> {
    let trunk = cx.find::<Trunk>(id)?;
    check_requests(requests)?;
    join(cx, &trunk, requests)?;
    ensure_unlocked(&trunk)
}

pub(crate) fn remove(cx: &mut Context, id: TrunkId, requests: &[SubportRequest]) -> Result<()> {
    let trunk = cx.find::<Trunk>(id)?;
    ensure_unlocked(&trunk)?;
    check_requests(requests)?;
    for &SubportRequest { port_id, .. } in requests {
        if cx.ports.get(port_id).and_then(|port| port.subport).is_none_or(|it| it.parent != trunk.parent) {
            refuse!(NotFound "SubPortNotFound", "Port {port_id} is no subport of trunk {id}.");
        }
        release(cx, port_id);
    }
    touch(cx, &trunk);
    Ok(())
}

fn check_requests(requests: &[SubportRequest]) -> Result<()> {
    let (mut ports, mut tags) = (BTreeSet::new(), BTreeSet::new());
    for SubportRequest { port_id, segmentation_type, segmentation_id } in requests {
        let tag = segmentation_id.filter(|_| segmentation_type.as_deref() != Some("inherit"));
        if !ports.insert(port_id) || tag.is_some_and(|tag| !tags.insert(tag)) {
            invalid!("subport {port_id} or its segmentation_id is listed twice");
        }
        if segmentation_type.as_deref() != Some("inherit")
            && segmentation_type.is_some() != segmentation_id.is_some()
        {
            invalid!("subport {port_id} needs both segmentation_type and segmentation_id");
        }
    }
    Ok(())
}

fn join(cx: &mut Context, trunk: &Trunk, requests: &[SubportRequest]) -> Result<()> {
    let parent = cx.ports[trunk.parent].clone();
    capability::ensure_bindings_have(cx, &parent, Capability::Trunks)
        .map_err(|error| Error { name: "ParentPortInUse".into(), ..error })?;
    let mut tags = BTreeSet::from_iter(cx.ports.subports_of(parent.id).map(|(_, tag)| tag));
    for request in requests {
        let port = cx.find_own::<Port>(request.port_id)?;
        let [mtu, most] = [&port, &parent].map(|it| cx.networks[it.network].mtu);
        if mtu > most {
            refuse!(Conflict "SubPortMtuGreaterThanTrunkPortMtu", "Port {} has an MTU of {mtu}, and its parent of {most}.", port.id);
        }
        ensure_in_no_trunk(cx, &port)?;
        let tag = tag_of(cx, &port, request)?;
        if !port.device_id.is_empty() {
            refuse!(Conflict "PortInUse", "Port {} is in use by {}.", port.id, port.device_id);
        }
        if !tags.insert(tag) {
            refuse!(Conflict "DuplicateSubPort", "Trunk {} has a subport with the VLAN {tag} already.", trunk.id);
        }
        cx.edit::<Port>(port.id, |port| {
            (port.subport, port.device_owner) =
                (Some(Subport { parent: parent.id, tag }), SUBPORT_OWNER.into());
            port.set_bindings(Vec::new());
        });
        budget::check(cx)?;
    }
    touch(cx, trunk);
    Ok(())
}

fn tag_of(cx: &Context, port: &Port, request: &SubportRequest) -> Result<VlanTag> {
    match (
        request.segmentation_type.as_deref(),
        request.segmentation_id,
        &cx.networks[port.network].segments[..],
    ) {
        (Some("vlan"), Some(id), _) => u32::try_from(id).unwrap_or(0).try_into().map_err(Error::invalid),
        (Some("inherit"), _, &[Segment::Vlan { tag, .. }]) => Ok(tag),
        (Some("inherit"), ..) => {
            invalid!("port {} is not on a VLAN network, so it has no tag to inherit", port.id)
        }
        _ => invalid!(
            "subport {} needs the segmentation_type vlan with a segmentation_id, or inherit",
            port.id
        ),
    }
}

fn release(cx: &mut Context, id: PortId) {
    cx.edit::<Port>(id, |port| {
        (port.subport, port.migration, port.device_owner, port.device_id) = Default::default();
        port.set_bindings(Vec::new());
    });
}

/// Both show the subports.
fn touch(cx: &mut Context, trunk: &Trunk) {
    cx.touch::<Trunk>(trunk.id);
    cx.touch::<Port>(trunk.parent);
}

fn ensure_unlocked(trunk: &Trunk) -> Result<()> {
    if !trunk.admin_up {
        refuse!(Conflict "TrunkDisabled", "Trunk {} is administratively down, which locks it.", trunk.id);
    }
    Ok(())
}

fn ensure_in_no_trunk(cx: &Context, port: &Port) -> Result<()> {
    if port.subport.is_some() {
        refuse!(Conflict "TrunkPortInUse", "Port {} is a subport already.", port.id);
    }
    if port.role != Role::Guest || cx.trunks.index.by_parent.contains(port.id) {
        refuse!(Conflict "ParentPortInUse", "Port {} is the parent of a trunk, or one of the cloud's own.", port.id);
    }
    Ok(())
}

/// For a port that is about to go, or to serve something else.
pub(crate) fn ensure_unneeded(cx: &Context, port: &Port) -> Result<()> {
    if let Some(trunk) = cx.trunks.by_parent(port.id).next() {
        refuse!(Conflict "PortInUseAsTrunkParent", "Port {} is the parent of trunk {}.", port.id, trunk.id);
    }
    ensure_no_subport(port)
}

pub(crate) fn ensure_no_subport(port: &Port) -> Result<()> {
    if let Some(Subport { parent, .. }) = port.subport {
        refuse!(Conflict "PortInUseAsSubPort", "Port {} is a subport, under the parent {parent}.", port.id);
    }
    Ok(())
}

/// A guest must not be moved to a host that one of its subports cannot follow it to.
pub(crate) fn ensure_subports_can_follow(cx: &Context, parent: PortId, host: &Host) -> Result<()> {
    let working =
        cx.ports.by_parent(parent).filter(|port| !matches!(port.binding.outcome, Outcome::Failed(_)));
    for port in working {
        let binding = Binding { host: host.clone(), ..Binding::default() };
        let outcome = binding::attempt(cx, port, &binding);
        binding::multiple::ensure_not_failed(port.id, &Binding { outcome, ..binding })?;
    }
    Ok(())
}

/// Binds the subports that this transaction has added, or whose parents it has moved.
pub(crate) fn follow_parents(cx: &mut Context) {
    if cx.trunks.is_empty() {
        return;
    }
    let mut subports = BTreeSet::new();
    for delta in cx.changes().filter_map(Port::delta) {
        subports.extend(delta.alters(|port| port.subport).then_some(delta.id));
        if delta.alters(|port| {
            (&port.binding.host, Vec::from_iter(port.bound_hosts()), &port.migration, &port.vacated)
        }) {
            subports.extend(ids(cx.ports.by_parent(delta.id)));
        }
    }
    subports.into_iter().for_each(|id| follow_parent(cx, id));
}

fn follow_parent(cx: &mut Context, id: PortId) {
    let Some((stored, subport)) = cx.ports.get(id).and_then(|port| Some((port, port.subport?))) else {
        return;
    };
    let (mut port, parent) = (Port::clone(stored), cx.ports[subport.parent].clone());
    let mut bindings = Vec::from_iter(parent.binding.bound().is_none().then(Binding::default));
    for host in parent.bound_hosts() {
        let fresh = Binding { host: host.clone(), ..Binding::default() };
        bindings.push(port.binding_on(host).cloned().unwrap_or_else(|| {
            // One that gets no address there is bound all the same, or says why not.
            let _ = routed::give_deferred_addresses(cx, &mut port, &fresh);
            binding::bind(cx, &mut port, fresh)
        }));
    }
    port.set_bindings(bindings);
    (port.migration, port.vacated) = (parent.migration.clone(), parent.vacated.clone());
    cx.put(port);
}

#[cfg(test)]
mod tests {
    use baryon_model::{Port, Software, Uuid};

    use crate::testing::*;

    fn tagged(port: &Port, tag: u16) -> Value {
        json!({"port_id": port.id, "segmentation_type": "vlan", "segmentation_id": tag})
    }

    /// With `host1` and `host2`.
    fn cloud() -> (Cloud, Uuid) {
        let mut cloud = Cloud::new("linuxbridge");
        for host in ["host1", "host2"] {
            cloud.host(host, json!({"linux_bridge": bridges("rack1")}));
        }
        let network = cloud.provider_network("vlan", Some("rack1"));
        (cloud, network)
    }

    #[test]
    fn a_subport_is_bound_wherever_its_parent_is_until_it_leaves() {
        let (mut cloud, network) = cloud();
        let (parent, subport) = (cloud.bind(network, json!({})), cloud.new_port(network, json!({})));
        let trunk = cloud.create("Trunk", json!({"port_id": parent.id, "sub_ports": [tagged(&subport, 7)]}));
        let state = |cloud: &Cloud| {
            let port = cloud.port(subport.id.0);
            format!("{} on {}", port.device_owner, port.binding.host)
        };
        assert_eq!(state(&cloud), "trunk:subport on host1");
        cloud.update_port(&parent, json!({"binding:host_id": "host2"}));
        assert_eq!(state(&cloud), "trunk:subport on host2");
        cloud.run(delete("Trunk", trunk)).unwrap();
        assert_eq!(state(&cloud), " on ");
    }

    #[test]
    fn a_port_and_a_tag_are_used_once_and_a_trunk_keeps_its_ports() {
        let (mut cloud, network) = cloud();
        let [parent, first, second] = [(); 3].map(|()| cloud.new_port(network, json!({})));
        let trunk = cloud.create("Trunk", json!({"port_id": parent.id, "sub_ports": [tagged(&first, 7)]}));
        let add = |port, tag| json!({"AddSubports": [trunk, [tagged(port, tag)]]});
        cloud.assert_refused(add(&second, 7), "Conflict DuplicateSubPort");
        cloud.assert_refused(add(&first, 8), "Conflict TrunkPortInUse");
        cloud.assert_refused(add(&parent, 8), "Conflict ParentPortInUse");
        cloud.assert_refused(delete("Port", parent.id.0), "Conflict PortInUseAsTrunkParent");
        cloud.assert_refused(delete("Port", first.id.0), "Conflict PortInUseAsSubPort");
        cloud.run(update("Trunk", trunk, json!({"admin_state_up": false}))).unwrap();
        cloud.assert_refused(add(&second, 8), "Conflict TrunkDisabled");
    }

    #[test]
    fn a_host_of_the_first_release_gets_no_trunk() {
        let (mut cloud, network) = cloud();
        cloud.host_with("old", Software::first_release(), json!({"linux_bridge": bridges("rack1")}));
        let parent = cloud.bind(network, json!({"binding:host_id": "old"}));
        cloud.assert_refused(create("Trunk", json!({"port_id": parent.id})), "Conflict ParentPortInUse");
    }
}

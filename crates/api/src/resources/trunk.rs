//! Trunks and their subports.

use std::sync::LazyLock;

use baryon_model::{Format, Port, PortId, Snapshot, Trunk, TrunkId};
use baryon_rules::Command;
use baryon_rules::trunk::SubportRequest;

use super::look_up;
use crate::collection::Columns;
use crate::describe::{Attribute, Datum, Resource, Shape, attribute, conformed, optional, required};
use crate::http::{Call, Reply, Result, Routes, View};

static TRUNK: LazyLock<Resource<Trunk>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    since: Format::V2,
    items: |view, it| view.ports.index.by_parent.ids(it.parent).count(),
    ignores_unknown_marker: true,
    ..Resource::new("trunk", "trunks", "/trunks")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&TRUNK);
    routes.put("/trunks/{id}/add_subports", |call| edit(call, "add_subports", Command::AddSubports));
    routes.put("/trunks/{id}/remove_subports", |call| edit(call, "remove_subports", Command::RemoveSubports));
    routes.get("/trunks/{id}/get_subports", async |call: Call| {
        let parent = TRUNK.acted_on(&call, "get_subports")?.parent;
        Ok(Reply::ok(&Datum::from([("sub_ports", subports(&call, parent, false))])))
    });
}

fn attributes() -> Vec<Attribute<Trunk>> {
    Attribute::<Trunk>::standard([
        Attribute::name(),
        attribute("port_id", Shape::Id, |_, it: &Trunk| Datum::id(it.parent))
            .required()
            .indexed(|cloud, id| look_up(&cloud.trunks.index.by_parent, id)),
        attribute("admin_state_up", Shape::Bool, |_, it: &Trunk| it.admin_up.into()).writable(),
        attribute("status", Shape::TEXT, |view, it| view.trunk_status(it).as_str().into()),
        attribute("sub_ports", subports_shape().clearable(), |view, it: &Trunk| {
            subports(view, it.parent, false)
        })
        .initial(),
    ])
}

pub fn subports_shape() -> Shape {
    let members = vec![
        required("port_id", Shape::Id),
        optional("segmentation_type", Shape::TEXT.nullable()),
        optional("segmentation_id", Shape::Int(i32::MIN.into(), i32::MAX.into()).nullable()),
    ];
    Shape::Object(members).list()
}

fn subports(cloud: &Snapshot, parent: PortId, with_macs: bool) -> Datum<'_> {
    Datum::list(cloud.ports.subports_of(parent).map(|(port, tag)| {
        [
            ("port_id", Datum::id(port.id)),
            ("segmentation_type", "vlan".into()),
            ("segmentation_id", tag.get().into()),
            ("mac_address", if with_macs { port.mac.into() } else { Datum::Absent }),
        ]
    }))
}

/// A parent's `trunk_details`.
pub fn details<'a>(view: &'a View, port: &'a Port) -> Datum<'a> {
    let Some(trunk) = view.trunks.by_parent(port.id).next() else { return Datum::Absent };
    [("trunk_id", Datum::id(trunk.id)), ("sub_ports", subports(view, port.id, true))].into()
}

/// Neutron's answer has no envelope.
async fn edit(
    mut call: Call,
    rule: &str,
    command: fn(TrunkId, Vec<SubportRequest>) -> Command,
) -> Result<Reply> {
    let id = TRUNK.acted_on(&call, rule)?.id;
    let given = call.object()?.remove("sub_ports").unwrap_or_default();
    let requests =
        conformed("sub_ports", &subports_shape(), given).map_err(|fault| fault.named("InvalidInput"))?;
    call.submit(command(id, requests)).await?;
    let trunk = TRUNK.named_by(&call)?;
    Ok(Reply::ok(&Columns::new(&TRUNK, &call, &[]).datum(&call, &trunk)))
}

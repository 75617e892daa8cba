//! Address groups.

use std::sync::LazyLock;

use baryon_model::{AddressGroup, AddressGroupId, IpNet};
use baryon_rules::Command;

use super::in_text_order;
use crate::describe::{Attribute, Datum, Resource, Shape, attribute, conformed};
use crate::http::{Call, Reply, Result, Routes};

static GROUP: LazyLock<Resource<AddressGroup>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    items: |_, it| it.addresses.len(),
    ..Resource::new("address_group", "address_groups", "/address-groups")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&GROUP);
    routes
        .put("/address-groups/{id}/add_addresses", |call| edit(call, "add_addresses", Command::AddAddresses));
    routes.put("/address-groups/{id}/remove_addresses", |call| {
        edit(call, "remove_addresses", Command::RemoveAddresses)
    });
}

fn attributes() -> Vec<Attribute<AddressGroup>> {
    let own = [
        Attribute::id(),
        Attribute::name(),
        Attribute::description(),
        attribute("addresses", Shape::IpOrPrefix.list().clearable(), |_, it: &AddressGroup| {
            Datum::list(in_text_order(it.addresses.iter().copied(), |prefix| *prefix))
        })
        .initial(),
        Attribute::shared().unshown(),
    ];
    own.into_iter().chain(Attribute::project()).chain(Attribute::history()).collect()
}

async fn edit(
    mut call: Call,
    rule: &str,
    command: fn(AddressGroupId, Vec<IpNet>) -> Command,
) -> Result<Reply> {
    let id = GROUP.acted_on(&call, rule)?.id;
    let addresses = call.object()?.remove("addresses").unwrap_or_default();
    let addresses = conformed("addresses", &Shape::IpOrPrefix.list(), addresses)
        .map_err(|fault| fault.named("AddrFormatError"))?;
    call.submit(command(id, addresses)).await?;
    GROUP.reply_after(&call, id).await
}

//! Address scopes.

use std::sync::LazyLock;

use baryon_model::{AddressScope, Format};

use crate::describe::{Attribute, Resource, Shape, attribute};
use crate::http::Routes;

static SCOPE: LazyLock<Resource<AddressScope>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    since: Format::V2,
    items: |_, _| 0,
    ..Resource::new("address_scope", "address_scopes", "/address-scopes")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&SCOPE);
}

fn attributes() -> Vec<Attribute<AddressScope>> {
    let own = [
        Attribute::id(),
        Attribute::name(),
        attribute("ip_version", Shape::Int(4, 6), |_, it: &AddressScope| u8::from(it.ip_version).into())
            .required(),
        Attribute::shared().writable().off_by_default(),
    ];
    own.into_iter().chain(Attribute::project()).collect()
}

//! Flavors, service profiles, and the providers that they lead to.

use std::sync::LazyLock;

use baryon_model::{Flavor, Kind, ServiceProfile};
use baryon_rules::{Command, flavor, provider};
use serde_json::json;

use crate::collection::filter_objects;
use crate::describe::{Attribute, Datum, Owned, Resource, Shape, attribute, conformed, wrapped};
use crate::http::{Call, Reply, Result, Routes};

static FLAVOR: LazyLock<Resource<Flavor>> = LazyLock::new(|| Resource {
    attributes: vec![
        Attribute::id(),
        Attribute::name(),
        Attribute { shape: Shape::Text(1024).clearable(), ..Attribute::description() },
        attribute("service_type", Shape::TEXT, |_, it: &Flavor| (&it.service_type).into()).required(),
        attribute("enabled", Shape::Bool.nullable(), |_, it: &Flavor| it.enabled.into()).writable(),
        attribute("service_profiles", Shape::Id.set(), |_, it: &Flavor| {
            Datum::ids(it.profiles.iter().copied())
        })
        .writable(),
    ],
    ..Resource::new("flavor", "flavors", "/flavors")
});

static PROFILE: LazyLock<Resource<ServiceProfile>> = LazyLock::new(|| Resource {
    attributes: vec![
        Attribute::id(),
        Attribute { shape: Shape::Text(1024).clearable(), ..Attribute::description() },
        attribute("driver", Shape::Text(1024), |_, it: &ServiceProfile| (&it.driver).into()).writable(),
        attribute("metainfo", Shape::Text(4096), |_, it: &ServiceProfile| (&it.metainfo).into()).writable(),
        attribute("enabled", Shape::Bool.nullable(), |_, it: &ServiceProfile| it.enabled.into()).writable(),
        attribute("flavors", Shape::Id.list(), |view, it| {
            Datum::ids(view.flavors.index.by_profile.ids(it.id))
        }),
    ],
    ..Resource::new("service_profile", "service_profiles", "/service_profiles")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&FLAVOR);
    routes.collection(&PROFILE);
    routes.post("/flavors/{id}/service_profiles", add_profile);
    routes.get("/flavors/{id}/service_profiles/{child}", show_profile);
    routes.delete("/flavors/{id}/service_profiles/{child}", remove_profile);
    routes.get("/service-providers", providers);
}

async fn add_profile(mut call: Call) -> Result<Reply> {
    let flavor = FLAVOR.acted_on(&call, "create_flavor_service_profile")?.id;
    let profile = wrapped(call.object()?, "service_profile")?.remove("id").unwrap_or_default();
    let profile = conformed("id", &Shape::Id, profile)?;
    call.submit(Command::AddProfile(flavor, profile)).await?;
    Ok(Reply::ok(&json!({"service_profile": {"id": profile}})).created())
}

async fn show_profile(call: Call) -> Result<Reply> {
    let flavor = FLAVOR.acted_on(&call, "get_flavor_service_profile")?;
    let profile = conformed("id", &Shape::Reference(Kind::ServiceProfile), call.param("child").into())?;
    flavor::ensure_has_profile(&flavor, profile)?;
    Ok(Reply::ok(&json!({"service_profile": {"id": profile}})))
}

async fn remove_profile(mut call: Call) -> Result<Reply> {
    let flavor = FLAVOR.acted_on(&call, "delete_flavor_service_profile")?.id;
    let profile = conformed("id", &Shape::Reference(Kind::ServiceProfile), call.param("child").into())?;
    call.submit(Command::RemoveProfile(flavor, profile)).await?;
    Ok(Reply::no_content())
}

async fn providers(call: Call) -> Result<Reply> {
    call.authorize("get_service_provider", &Owned(call.project()))?;
    let all = provider::list(call.settings()).into_iter();
    let all = all.map(|it| json!({"service_type": provider::L3, "name": it.name, "default": it.default}));
    Ok(Reply::ok(&json!({"service_providers": filter_objects(&call.query, all)})))
}

//! Flavors. A flavor leads through a service profile to a provider, once, when a router is made.

pub mod profile;

use baryon_model::{Flavor, FlavorId, Meta, Provider, ServiceProfile, ServiceProfileId, Text};
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::provider::{self, L3};
use crate::{Context, Managed, Result, set};

/// Neutron takes the name of any service that it runs. Only the first has providers.
const SERVICE_TYPES: [&str; 3] = [L3, "CORE", "FLAVORS"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub service_type: Text,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub enabled: Option<bool>,
    pub service_profiles: Option<Vec<ServiceProfileId>>,
}

impl Managed for Flavor {
    type New = New;
    type Changes = Changes;

    const IS_GLOBAL: bool = true;

    fn create(cx: &mut Context, meta: Meta, New { service_type, changes }: New) -> Result<FlavorId> {
        if !SERVICE_TYPES.contains(&&*service_type) {
            refuse!(Invalid "InvalidServiceType", "Invalid service type: {service_type}. Routers' is {L3}.");
        }
        let (id, meta) = (cx.new_id::<Self>(), Meta { project: Text::default(), ..meta });
        Self::update(cx, Self { id, meta, service_type, enabled: true, profiles: Vec::new() }, changes)?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut flavor: Self, changes: Changes) -> Result<()> {
        set(&mut flavor.enabled, changes.enabled);
        if let Some(profiles) = changes.service_profiles {
            flavor.profiles.clear();
            profiles.into_iter().try_for_each(|profile| link(cx, &mut flavor, profile))?;
        }
        cx.put(flavor);
        Ok(())
    }

    fn delete(cx: &mut Context, flavor: &Self) -> Result<()> {
        if let Some(router) = cx.routers.by_flavor(flavor.id).next() {
            refuse!(Conflict "FlavorInUse", "Flavor {} is still used by routers, such as {}.", flavor.id, router.id);
        }
        cx.remove::<Self>(flavor.id);
        Ok(())
    }
}

pub(crate) fn add_profile(cx: &mut Context, id: FlavorId, profile: ServiceProfileId) -> Result<()> {
    let mut flavor = Flavor::clone(&*cx.find(id)?);
    link(cx, &mut flavor, profile)?;
    cx.put(flavor);
    Ok(())
}

/// Routers that were made through the profile keep their provider.
pub(crate) fn remove_profile(cx: &mut Context, id: FlavorId, profile: ServiceProfileId) -> Result<()> {
    ensure_has_profile(&*cx.find(id)?, profile)?;
    cx.edit::<Flavor>(id, |flavor| flavor.profiles.retain(|other| *other != profile));
    Ok(())
}

pub fn ensure_has_profile(flavor: &Flavor, profile: ServiceProfileId) -> Result<()> {
    if !flavor.profiles.contains(&profile) {
        refuse!(NotFound "FlavorServiceProfileBindingNotFound", "Flavor {} does not have service profile {profile}.", flavor.id);
    }
    Ok(())
}

fn link(cx: &Context, flavor: &mut Flavor, profile: ServiceProfileId) -> Result<()> {
    cx.find::<ServiceProfile>(profile)?;
    if flavor.profiles.contains(&profile) {
        refuse!(Conflict "FlavorServiceProfileBindingExists", "Flavor {} already has service profile {profile}.", flavor.id);
    }
    flavor.profiles.push(profile);
    Ok(())
}

/// The provider for a new router of this flavor, and the profile's `metainfo`.
///
/// Neutron answers 503 for what is disabled. That is an operator's choice and no outage, so here it is a conflict.
pub(crate) fn provider_of(cx: &Context, id: Option<FlavorId>) -> Result<(Provider, Text)> {
    let Some(id) = id else { return Ok((provider::default(cx.settings), Text::default())) };
    let flavor = cx.find::<Flavor>(id)?;
    if flavor.service_type != L3 {
        invalid!("flavor {id} is for {}, and a router needs one for {L3}", flavor.service_type);
    }
    if flavor.profiles.is_empty() {
        refuse!(NotFound "FlavorServiceProfileBindingNotFound", "Flavor {id} has no service profile. An operator must add one.");
    }
    if !flavor.enabled {
        refuse!(Conflict "FlavorDisabled", "Flavor {id} is disabled. Choose another, or have it enabled.");
    }
    let Some(profile) =
        cx.service_profiles.all_of(flavor.profiles.iter().copied()).find(|profile| profile.enabled)
    else {
        refuse!(Conflict "ServiceProfileDisabled", "Every service profile of flavor {id} is disabled.");
    };
    Ok((profile::provider_for(cx, &profile.driver)?, profile.metainfo.clone()))
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn each_misuse_of_a_flavor_is_refused_with_its_cause() {
        let mut cloud = Cloud::with_config(
            "linuxbridge",
            "[service_providers]\nservice_provider = L3_ROUTER_NAT:4g:telco.4g",
        );
        let profile = cloud.create("ServiceProfile", json!({"driver": "telco.4g"}));
        let [used, empty] = [vec![profile], vec![]].map(|profiles| {
            cloud.create("Flavor", json!({"service_type": "L3_ROUTER_NAT", "service_profiles": profiles}))
        });
        let router = cloud.create("Router", json!({"flavor_id": used}));
        cloud.run(update("Flavor", used, json!({"enabled": false}))).unwrap();

        let new_router = |flavor| create("Router", json!({"flavor_id": flavor}));
        for (command, refusal) in [
            (new_router(used), "Conflict FlavorDisabled: is disabled"),
            (new_router(empty), "NotFound FlavorServiceProfileBindingNotFound: has no service profile"),
            (new_router(router), &format!("NotFound FlavorNotFound: {router}")),
            (
                create("ServiceProfile", json!({"driver": "telco.6g"})),
                "NotFound ServiceProfileDriverNotFound: telco.6g",
            ),
            (delete("Flavor", used), &format!("Conflict FlavorInUse: {router}")),
            (delete("ServiceProfile", profile), &format!("Conflict ServiceProfileInUse: {used}")),
        ] {
            cloud.assert_refused(command, refusal);
        }
        assert_eq!(cloud.snapshot.routers.len(), 1);
    }
}

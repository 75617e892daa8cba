//! Service profiles: a driver, with the operator's text for it.

use baryon_model::{Meta, Provider, ServiceProfile, ServiceProfileId, Text};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{Context, Managed, Result, provider, set};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub driver: Option<Text>,
    pub metainfo: Option<Text>,
    pub enabled: Option<bool>,
}

impl Managed for ServiceProfile {
    type New = Changes;
    type Changes = Changes;

    const IS_GLOBAL: bool = true;

    fn create(cx: &mut Context, meta: Meta, new: Changes) -> Result<ServiceProfileId> {
        if [&new.driver, &new.metainfo].into_iter().flatten().all(Text::is_empty) {
            refuse!(Invalid "ServiceProfileEmpty", "A service profile needs a driver or metainfo.");
        }
        let (id, meta) = (cx.new_id::<Self>(), Meta { project: Text::default(), ..meta });
        Self::update(
            cx,
            Self { id, meta, driver: Text::default(), metainfo: Text::default(), enabled: true },
            new,
        )?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut profile: Self, changes: Changes) -> Result<()> {
        ensure_unused(cx, profile.id)?;
        if let Some(driver) = changes.driver.as_ref().filter(|driver| !driver.is_empty()) {
            provider_for(cx, driver)?;
        }
        set(&mut profile.driver, changes.driver);
        set(&mut profile.metainfo, changes.metainfo);
        set(&mut profile.enabled, changes.enabled);
        cx.put(profile);
        Ok(())
    }

    fn delete(cx: &mut Context, profile: &Self) -> Result<()> {
        ensure_unused(cx, profile.id)?;
        cx.remove::<Self>(profile.id);
        Ok(())
    }
}

fn ensure_unused(cx: &Context, id: ServiceProfileId) -> Result<()> {
    if let Some(flavor) = cx.flavors.by_profile(id).next() {
        refuse!(Conflict "ServiceProfileInUse", "Service profile {id} is in flavor {}. Remove it from there first.", flavor.id);
    }
    Ok(())
}

pub(super) fn provider_for(cx: &Context, driver: &str) -> Result<Provider> {
    match provider::by_driver(cx.settings, driver) {
        Some(provider) => Ok(provider),
        None => refuse!(
            NotFound "ServiceProfileDriverNotFound",
            "No provider has the driver '{driver}'. List it in [service_providers] service_provider."
        ),
    }
}

//! Flavors and service profiles.

use baryon_model::{Flavor, ServiceProfile};

use crate::draft::Draft;
use crate::raw::{Raw, Result};

pub fn flavor(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    draft.put(Flavor {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        service_type: raw.take("service_type")?,
        enabled: raw.take_or("enabled", true)?,
        profiles: raw.take_any("service_profiles")?,
    });
    Ok(())
}

pub fn profile(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    raw.skip(&["flavors"]);
    draft.put(ServiceProfile {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        driver: raw.take_any("driver")?,
        metainfo: raw.take_any("metainfo")?,
        enabled: raw.take_or("enabled", true)?,
    });
    Ok(())
}

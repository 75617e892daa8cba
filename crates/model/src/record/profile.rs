//! `binding:profile`, through which Nova tells of a guest's device, its bandwidth and its migration.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{FreeForm, Mac};

const MIGRATING_TO: &str = "migrating_to";

/// Stored and shown as it was written. A member that has another form than Nova's counts as absent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Profile(FreeForm);

impl Profile {
    /// For those who pass it on whole.
    pub fn as_written(&self) -> &FreeForm {
        &self.0
    }

    /// The host that the guest is about to move to.
    pub fn migrating_to(&self) -> Option<&str> {
        self.text(MIGRATING_TO).filter(|host| !host.is_empty())
    }

    pub fn clear_migrating_to(&mut self) {
        self.0.remove(MIGRATING_TO);
    }

    /// The resource providers of its bandwidth: one for each request group, or from an older Nova just one.
    pub fn allocation(&self) -> Vec<&str> {
        match self.0.get("allocation") {
            Some(Value::Object(groups)) => groups.values().filter_map(Value::as_str).collect(),
            other => Vec::from_iter(other.and_then(Value::as_str)),
        }
    }

    pub fn has_allocation_for(&self, request_group: crate::Uuid) -> bool {
        self.0.get("allocation").is_some_and(|groups| groups.get(request_group.to_string()).is_some())
    }

    /// The address of the SR-IOV function that Nova chose.
    pub fn pci_slot(&self) -> Option<&str> {
        self.text("pci_slot")
    }

    /// What that function is cabled to.
    pub fn physical_network(&self) -> Option<&str> {
        self.text("physical_network")
    }

    pub fn device_mac(&self) -> Option<Mac> {
        self.text("device_mac_address")?.parse().ok()
    }

    pub fn is_switchdev(&self) -> bool {
        self.0
            .get("capabilities")
            .and_then(Value::as_array)
            .is_some_and(|all| all.contains(&"switchdev".into()))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn members_of_another_form_count_as_absent_and_are_kept() {
        let written = json!({"migrating_to": 7, "allocation": ["a"], "pci_slot": null, "capabilities": "switchdev",
                             "device_mac_address": "none", "own": {"key": [1.5]}});
        let profile: Profile = serde_json::from_value(written.clone()).unwrap();
        assert_eq!((profile.migrating_to(), profile.pci_slot(), profile.device_mac()), (None, None, None));
        assert!(profile.allocation().is_empty() && !profile.is_switchdev());
        assert_eq!(json!(profile), written);
    }
}

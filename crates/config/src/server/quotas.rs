//! How much a project may create, unless it has quotas of its own. A negative number sets no limit.

use crate::key::keys;
use crate::reader::Reader;

keys! {
    Quotas {
        /// The limit of a resource that has no default of its own. Any negative limit means none.
        default_quota: i64 = "-1";
        /// Networks in one project.
        quota_network: i64 = "100";
        /// Subnets in one project.
        quota_subnet: i64 = "100";
        /// Subnet pools in one project.
        quota_subnetpool: i64 = "default_quota if that is set, or 100", computed(|reader| default_quota_or(reader, 100));
        /// Ports in one project.
        quota_port: i64 = "500";
        /// Routers in one project.
        quota_router: i64 = "10";
        /// Floating IPs in one project.
        quota_floatingip: i64 = "50";
        /// Security groups in one project.
        quota_security_group: i64 = "10";
        /// Security group rules in one project.
        quota_security_group_rule: i64 = "100";
        /// Address groups in one project.
        quota_address_group: i64 = "default_quota if that is set, or 500", computed(|reader| default_quota_or(reader, 500));
        /// RBAC policies in one project.
        quota_rbac_policy: i64 = "10";
        /// Trunks in one project. Each needs a port, so they have that limit too.
        quota_trunk: i64 = "-1";
        /// Addresses in all of one project's address groups.
        max_group_addresses: usize = "100000";
        /// Entries that one port forwarding may need in its router: on OVN, one for each external port.
        max_forwarding_entries: usize = "2048";
        /// Entries that all of one project's port forwardings may need.
        max_project_forwarding_entries: usize = "5000";
    }
}

/// Neutron sets no limit on these kinds, but here each record takes memory.
fn default_quota_or(reader: &Reader, limit: i64) -> String {
    reader.text_if_set("quotas", "default_quota").unwrap_or_else(|| limit.to_string())
}

impl Quotas {
    /// The limit of a resource, by its name in the API.
    pub fn limit(&self, resource: &str) -> i64 {
        match resource {
            "network" => self.quota_network,
            "subnet" => self.quota_subnet,
            "subnetpool" => self.quota_subnetpool,
            "port" => self.quota_port,
            "router" => self.quota_router,
            "floatingip" => self.quota_floatingip,
            "security_group" => self.quota_security_group,
            "security_group_rule" => self.quota_security_group_rule,
            "address_group" => self.quota_address_group,
            "rbac_policy" => self.quota_rbac_policy,
            "trunk" => self.quota_trunk,
            _ => self.default_quota,
        }
    }
}

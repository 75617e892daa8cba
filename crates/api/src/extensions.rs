//! The API extensions. Clients decide what to send from this list, so it names only what the cloud really does.

use baryon_config::ServerSettings;
use baryon_model::Capability::{self, RouterScheduling, RouterZones, Routers};
use baryon_model::Format;
use baryon_rules::capability;
use serde_json::{Value, json};

use crate::describe::needs_upgrade;
use crate::http::{Call, Fault, Reply, Result, Routes};

/// Each extension's alias, what it needs of a back end, and what it adds.
#[rustfmt::skip]
const EXTENSIONS: &[(&str, Option<Capability>, &str)] = &[
    ("address-group", None, "Named sets of prefixes"),
    ("agent", None, "The agents and chassis of each host"),
    ("agent-release", None, "An agent shows its release and features"),
    ("allowed-address-pairs", None, "Further addresses that a port may use"),
    ("auto-allocated-topology", Some(Routers), "A network and a router for a project that has none"),
    ("availability_zone", None, "The zones that gateway chassis are in"),
    ("binding", None, "A port's host, and how it is plugged there"),
    ("binding-details", None, "connectivity and bound_drivers in binding:vif_details"),
    ("binding-extended", None, "A port on two hosts, while its guest migrates"),
    ("default-subnetpools", None, "Subnets from the cloud's default pool"),
    ("dns-integration", None, "Guests resolve each other's dns_name"),
    ("empty-string-filtering", None, "Filters that match an empty value"),
    ("expose-port-forwarding-in-fip", Some(Routers), "A floating IP shows its port forwardings"),
    ("ext-gw-mode", Some(Routers), "Gateways without SNAT"),
    ("external-net", None, "Networks that carry gateways and floating IPs"),
    ("extra_dhcp_opt", None, "DHCP options for one port"),
    ("extraroute", Some(Routers), "A router's static routes"),
    ("extraroute-atomic", Some(Routers), "Adding and removing single routes"),
    ("filter-validation", None, "An unknown filter is an error"),
    ("fip-port-details", Some(Routers), "A floating IP shows its port"),
    ("flavors", None, "Flavors and service profiles"),
    ("floating-ip-port-forwarding", Some(Routers), "One floating IP for several ports"),
    ("floating-ip-port-forwarding-description", Some(Routers), "Descriptions on port forwardings"),
    ("floating-ip-port-forwarding-detail", Some(Routers), "A floating IP shows its port forwardings' ids"),
    ("floating-ip-port-forwarding-port-ranges", Some(Routers), "Forwarding ranges of ports"),
    ("floatingip-pools", Some(Routers), "The subnets that floating IPs come from"),
    ("ip-substring-filtering", None, "Finding ports by a part of an address"),
    ("ip_allocation", None, "Whether a port has addresses now, later or never"),
    ("l3-flavors", Some(Routers), "A flavor chooses a router's provider"),
    ("l3_agent_scheduler", Some(RouterScheduling), "The hosts of routers of the provider linux"),
    ("l2_adjacency", None, "Whether a network's ports share a broadcast domain"),
    ("multi-provider", None, "Networks with several segments"),
    ("net-mtu", None, "A network's MTU"),
    ("net-mtu-writable", None, "Choosing a network's MTU"),
    ("network-ip-availability", None, "How full each subnet is"),
    ("network-ip-availability-details", None, "That, counted for the prefix and for its allocation pools"),
    ("pagination", None, "Lists in pages"),
    ("port-mac-address-override", None, "A port that is a whole NIC shows that NIC's MAC"),
    ("port-mac-address-regenerate", None, "A new MAC for a port"),
    ("port-resource-request", None, "What a port needs from Placement"),
    ("port-resource-request-groups", None, "That request, as groups"),
    ("port-security", None, "Turning a port's filters off"),
    ("project-id", None, "project_id beside tenant_id"),
    ("provider", None, "Choosing a network's segment"),
    ("qos", None, "Policies with bandwidth limits, DSCP marks and minimum bandwidths"),
    ("qos-bw-limit-direction", None, "Limits on what a port receives"),
    ("qos-bw-minimum-ingress", None, "A minimum for what a port receives"),
    ("qos-default", None, "A policy for a project's new networks"),
    ("qos-port-network-policy", None, "A port shows its network's policy"),
    ("qos-rule-type-details", None, "What each driver takes of a type of rule"),
    ("qos-rule-type-filter", None, "Listing the types of rule that some or all drivers take"),
    ("qos-rules-alias", None, "Reaching a rule without its policy's id"),
    ("quota-check-limit", None, "A quota is checked against what is in use"),
    ("quota-check-limit-default", None, "That check is the default, and force skips it"),
    ("quota_details", None, "How much of each quota is used"),
    ("quotas", None, "Limits for each project"),
    ("rbac-address-group", None, "Sharing address groups"),
    ("rbac-policies", None, "Sharing with chosen projects"),
    ("rbac-security-groups", None, "Sharing security groups"),
    ("revision-if-match", None, "Writes that depend on a revision number"),
    ("router", Some(Routers), "Routers and floating IPs"),
    ("router-enable-snat", Some(Routers), "A router shows whether it has SNAT"),
    ("router_availability_zone", Some(RouterZones), "Choosing the zones of a router's gateway"),
    ("security-group", None, "Filters on ports"),
    ("security-groups-normalized-cidr", None, "A rule shows its prefix without host bits"),
    ("security-groups-remote-address-group", None, "Rules that name an address group"),
    ("security-groups-rules-belongs-to-default-sg", None, "A rule shows whether its group is the default one"),
    ("security-groups-shared-filtering", None, "Finding shared security groups"),
    ("segment", None, "Segments, and routed provider networks"),
    ("service-type", None, "The providers of routers"),
    ("sorting", None, "Sorted lists"),
    ("standard-attr-description", None, "Descriptions"),
    ("standard-attr-revisions", None, "Revision numbers"),
    ("standard-attr-segment", None, "Segments have descriptions, times and revision numbers"),
    ("standard-attr-tag", None, "Tags"),
    ("standard-attr-timestamp", None, "Times of creation and change"),
    ("stateful-security-group", None, "Security groups without connection tracking"),
    ("subnet-external-network", None, "A subnet shows whether its network is external"),
    ("subnet-segmentid-writable", None, "Giving an existing subnet its segment"),
    ("subnet_allocation", None, "Subnet pools"),
    ("tag-creation", None, "Adding several tags at once"),
];

/// The openstack client, Manila and Nova 24 look for these by Neutron's names. The others' name is their alias.
const NAMES: &[(&str, &str)] = &[
    ("availability_zone", "Availability Zone"),
    ("binding", "Port Binding"),
    ("binding-extended", "Port Bindings Extended"),
    ("dns-integration", "DNS Integration"),
    ("fip-port-details", "Floating IP Port Details Extension"),
    ("ip-substring-filtering", "IP address substring filtering"),
    ("multi-provider", "Multi Provider Network"),
    ("port-resource-request-groups", "Port Resource Request Groups"),
    ("provider", "Provider Network"),
    ("segment", "Segment"),
];

/// Those that are not offered while the store has an older format.
const SINCE: &[(&str, Format)] = &[("agent-release", Format::V2)];

pub fn register(routes: &mut Routes) {
    routes.get("/extensions", list);
    routes.get("/extensions/{alias}", show);
}

/// The format that an extension needs, if the store's is older.
fn missing_format(alias: &str, format: Format) -> Option<Format> {
    SINCE.iter().find(|&&(newer, since)| newer == alias && since > format).map(|(_, since)| *since)
}

fn offered(settings: &ServerSettings, format: Format) -> impl Iterator<Item = Value> {
    let is_offered = |need| capability::is_offered(settings, need);
    EXTENSIONS
        .iter()
        .filter(move |(alias, need, _)| {
            need.is_none_or(is_offered) && missing_format(alias, format).is_none()
        })
        .map(|(alias, _, description)| {
            let updated = "2026-12-25T00:00:00-00:00";
            let name = NAMES.iter().find(|(named, _)| named == alias).map_or(alias, |(_, name)| name);
            json!({"name": name, "alias": alias, "description": description, "updated": updated, "links": []})
        })
}

async fn list(call: Call) -> Result<Reply> {
    Ok(Reply::ok(&json!({"extensions": Vec::from_iter(offered(call.settings(), call.format))})))
}

async fn show(call: Call) -> Result<Reply> {
    let alias = call.param("alias");
    if let Some(since) = missing_format(alias, call.format) {
        return Err(Fault::not_found(needs_upgrade(alias, since)));
    }
    match offered(call.settings(), call.format).find(|extension| extension["alias"] == alias) {
        Some(extension) => Ok(Reply::ok(&json!({"extension": extension}))),
        None => Err(Fault::not_found(format!("Extension with alias {alias} does not exist."))),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::{env, fs};

    use super::*;

    const BACK_ENDS: [&str; 3] = ["linuxbridge", "ovn", "routed"];
    const HEADING: &str = "## Extensions by back end\n";

    #[test]
    fn an_extension_has_the_name_that_clients_look_for() {
        let offered = Vec::from_iter(offered(&ServerSettings::default(), Format::NEWEST));
        for &(alias, name) in NAMES {
            assert!(offered.iter().any(|it| it["alias"] == alias && it["name"] == name), "{alias}");
        }
    }

    #[test]
    fn the_manual_lists_each_back_ends_extensions() {
        let mut rows = BTreeMap::<(String, String), [&str; 3]>::new();
        for (column, back_end) in BACK_ENDS.into_iter().enumerate() {
            let mut settings = ServerSettings::default();
            settings.ml2.mechanism_drivers = vec![back_end.into()];
            for extension in offered(&settings, Format::NEWEST) {
                let text = |key| extension[key].as_str().unwrap().to_owned();
                rows.entry((text("alias"), text("description"))).or_insert(["**no**"; 3])[column] = "yes";
            }
        }
        let mut table =
            format!("\n| Extension | {} | What it adds |\n|---|---|---|---|---|\n", BACK_ENDS.join(" | "));
        table.extend(
            rows.iter()
                .map(|((alias, adds), cells)| format!("| `{alias}` | {} | {adds} |\n", cells.join(" | "))),
        );

        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/extensions.md");
        let page = fs::read_to_string(path).unwrap();
        let expected = format!("{}{HEADING}{table}", page.split(HEADING).next().unwrap());
        if env::var_os("UPDATE_DOCS").is_some() {
            return fs::write(path, expected).unwrap();
        }
        assert!(page == expected, "docs/extensions.md is stale: run this test with UPDATE_DOCS=1");
    }
}

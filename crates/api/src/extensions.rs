//! The API extensions. Clients decide what to send from this list, so it names only what the cloud really does.

use baryon_config::ServerSettings;
use baryon_model::Provider;
use baryon_rules::{binding, provider};
use serde_json::{Value, json};

use crate::http::{Call, Fault, Reply, Result, Routes};

type Condition = fn(&ServerSettings) -> bool;

/// Each extension's alias, when it is offered, and what it adds.
#[rustfmt::skip]
const EXTENSIONS: &[(&str, Condition, &str)] = &[
    ("address-group", always, "Named sets of prefixes"),
    ("agent", always, "The agents and chassis of each host"),
    ("allowed-address-pairs", always, "Further addresses that a port may use"),
    ("auto-allocated-topology", has_routers, "A network and a router for a project that has none"),
    ("availability_zone", always, "The zones that gateway chassis are in"),
    ("binding", always, "A port's host, and how it is plugged there"),
    ("binding-details", always, "connectivity and bound_drivers in binding:vif_details"),
    ("binding-extended", always, "A port on two hosts, while its guest migrates"),
    ("default-subnetpools", always, "Subnets from the cloud's default pool"),
    ("dns-integration", always, "Guests resolve each other's dns_name"),
    ("empty-string-filtering", always, "Filters that match an empty value"),
    ("expose-port-forwarding-in-fip", has_routers, "A floating IP shows its port forwardings"),
    ("ext-gw-mode", has_routers, "Gateways without SNAT"),
    ("external-net", always, "Networks that carry gateways and floating IPs"),
    ("extra_dhcp_opt", always, "DHCP options for one port"),
    ("extraroute", has_routers, "A router's static routes"),
    ("extraroute-atomic", has_routers, "Adding and removing single routes"),
    ("filter-validation", always, "An unknown filter is an error"),
    ("fip-port-details", has_routers, "A floating IP shows its port"),
    ("flavors", always, "Flavors and service profiles"),
    ("floating-ip-port-forwarding", has_routers, "One floating IP for several ports"),
    ("floating-ip-port-forwarding-description", has_routers, "Descriptions on port forwardings"),
    ("floating-ip-port-forwarding-detail", has_routers, "A floating IP shows its port forwardings' ids"),
    ("floating-ip-port-forwarding-port-ranges", has_routers, "Forwarding ranges of ports"),
    ("floatingip-pools", has_routers, "The subnets that floating IPs come from"),
    ("ip-substring-filtering", always, "Finding ports by a part of an address"),
    ("ip_allocation", always, "Whether a port has addresses now, later or never"),
    ("l3-flavors", has_routers, "A flavor chooses a router's provider"),
    ("l3_agent_scheduler", has_linux_routers, "The hosts of routers of the provider linux"),
    ("l2_adjacency", always, "Whether a network's ports share a broadcast domain"),
    ("multi-provider", always, "Networks with several segments"),
    ("net-mtu", always, "A network's MTU"),
    ("net-mtu-writable", always, "Choosing a network's MTU"),
    ("network-ip-availability", always, "How full each subnet is"),
    ("network-ip-availability-details", always, "That, counted for the prefix and for its allocation pools"),
    ("pagination", always, "Lists in pages"),
    ("port-mac-address-override", always, "A port that is a whole NIC shows that NIC's MAC"),
    ("port-mac-address-regenerate", always, "A new MAC for a port"),
    ("port-resource-request", always, "What a port needs from Placement"),
    ("port-resource-request-groups", always, "That request, as groups"),
    ("port-security", always, "Turning a port's filters off"),
    ("project-id", always, "project_id beside tenant_id"),
    ("provider", always, "Choosing a network's segment"),
    ("qos", always, "Policies with bandwidth limits, DSCP marks and minimum bandwidths"),
    ("qos-bw-limit-direction", always, "Limits on what a port receives"),
    ("qos-bw-minimum-ingress", always, "A minimum for what a port receives"),
    ("qos-default", always, "A policy for a project's new networks"),
    ("qos-port-network-policy", always, "A port shows its network's policy"),
    ("qos-rule-type-details", always, "What each driver takes of a type of rule"),
    ("qos-rule-type-filter", always, "Listing the types of rule that some or all drivers take"),
    ("qos-rules-alias", always, "Reaching a rule without its policy's id"),
    ("quota-check-limit", always, "A quota is checked against what is in use"),
    ("quota-check-limit-default", always, "That check is the default, and force skips it"),
    ("quota_details", always, "How much of each quota is used"),
    ("quotas", always, "Limits for each project"),
    ("rbac-address-group", always, "Sharing address groups"),
    ("rbac-policies", always, "Sharing with chosen projects"),
    ("rbac-security-groups", always, "Sharing security groups"),
    ("revision-if-match", always, "Writes that depend on a revision number"),
    ("router", has_routers, "Routers and floating IPs"),
    ("router-enable-snat", has_routers, "A router shows whether it has SNAT"),
    ("router_availability_zone", binding::has_ovn, "Choosing the zones of a router's gateway"),
    ("security-group", always, "Filters on ports"),
    ("security-groups-normalized-cidr", always, "A rule shows its prefix without host bits"),
    ("security-groups-remote-address-group", always, "Rules that name an address group"),
    ("security-groups-rules-belongs-to-default-sg", always, "A rule shows whether its group is the default one"),
    ("security-groups-shared-filtering", always, "Finding shared security groups"),
    ("segment", always, "Segments, and routed provider networks"),
    ("service-type", always, "The providers of routers"),
    ("sorting", always, "Sorted lists"),
    ("standard-attr-description", always, "Descriptions"),
    ("standard-attr-revisions", always, "Revision numbers"),
    ("standard-attr-segment", always, "Segments have descriptions, times and revision numbers"),
    ("standard-attr-tag", always, "Tags"),
    ("standard-attr-timestamp", always, "Times of creation and change"),
    ("stateful-security-group", always, "Security groups without connection tracking"),
    ("subnet-external-network", always, "A subnet shows whether its network is external"),
    ("subnet-segmentid-writable", always, "Giving an existing subnet its segment"),
    ("subnet_allocation", always, "Subnet pools"),
    ("tag-creation", always, "Adding several tags at once"),
];

fn always(_: &ServerSettings) -> bool {
    true
}

/// Neither `routed` nor `sriovnicswitch` binds a router's port, but an external provider may need no binding.
fn has_routers(settings: &ServerSettings) -> bool {
    let is_external = |listed: &provider::Listing| matches!(listed.provider, Provider::External(_));
    binds_routers(settings) || provider::list(settings).iter().any(is_external)
}

fn binds_routers(settings: &ServerSettings) -> bool {
    settings.ml2.mechanism_drivers.iter().any(|name| name != binding::ROUTED && name != binding::SRIOV)
}

fn has_linux_routers(settings: &ServerSettings) -> bool {
    binds_routers(settings)
        && provider::list(settings).iter().any(|listed| listed.provider == Provider::Linux)
}

pub fn register(routes: &mut Routes) {
    routes.get("/extensions", list);
    routes.get("/extensions/{alias}", show);
}

fn offered(settings: &ServerSettings) -> impl Iterator<Item = Value> {
    EXTENSIONS.iter().filter(|(_, is_offered, _)| is_offered(settings)).map(|(alias, _, description)| {
        let updated = "2026-12-25T00:00:00-00:00";
        // The openstack client looks for this one by its name.
        let name = if *alias == "availability_zone" { "Availability Zone" } else { alias };
        json!({"name": name, "alias": alias, "description": description, "updated": updated, "links": []})
    })
}

async fn list(call: Call) -> Result<Reply> {
    Ok(Reply::ok(&json!({"extensions": Vec::from_iter(offered(call.settings()))})))
}

async fn show(call: Call) -> Result<Reply> {
    let alias = call.param("alias");
    match offered(call.settings()).find(|extension| extension["alias"] == alias) {
        Some(extension) => Ok(Reply::ok(&json!({"extension": extension}))),
        None => Err(Fault::not_found(format!("Extension with alias {alias} does not exist."))),
    }
}

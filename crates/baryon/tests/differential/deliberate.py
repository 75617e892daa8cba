"""The differences that are meant. Each is named by its case in docs/api.md, which gives the reason."""

import re

from compare import ABSENT

INTERNAL = "Neutron's internal attributes"
FURTHER = "Attributes of extensions that Neutron on OVN lacks"
REVISION = "When `revision_number` rises"
SEVERAL_GATEWAYS = "A router with several gateways"
SHARED_POOL = "A shared subnet pool"
OPTIONAL = "A default rule without `used_in_default_sg` or `used_in_non_default_sg`"
UNENFORCED = "A QoS rule that no driver could enforce on an unbound port"
PACKET_MINIMUM = "A minimum packet rate on OVN"
POINT_TO_POINT = "The default pool of a `/127`"
ROUTER_ACTIONS = ".*_extraroutes|.*_external_gateways"
UNSTEADY = "Attributes that Neutron shows in only some answers, or with changing types"
UNNAMED = "A description or a segment's name that nobody gave"
UNSEEN = "Anything about a record that the caller may not see"
CHASSIS = "An OVN chassis as an agent"
SERVICE_PORT = "A network's port for DHCP and metadata"
HELD = "Another project's subnet on one's network or router, or its rule in one's group"
NO_ADDRESSES = "A new port with `fixed_ips: []` on a SLAAC subnet"
MISTYPED = "A value of the wrong JSON type"
MALFORMED = "The `type` of a malformed value's 400"
TWO_FAULTS = "A request with two faults"
FIELDS = "`fields` on an agent or an address group"
KEPT_SNAT = "A gateway sent without `enable_snat`"
SUBPORT = "A subport's binding"
TWICE = "One gateway address or service type twice"
SERVICE_TYPES = "A subnet whose `service_types` leave out the cloud's own ports"


def only_in_neutron(_, it):
    return it.ours == ABSENT


def only_in_baryon(_, it):
    return it.theirs == ABSENT


def exactly(ours, theirs):
    return lambda _, it: (it.ours, it.theirs) == (ours, theirs)


def either_way(*values):
    return lambda _, it: (it.ours, it.theirs) in (values, values[::-1])


def neutrons_starts_with(start):
    return lambda _, it: str(it.theirs).startswith(start)


def is_less(_, it):
    return type(it.ours) is type(it.theirs) is int and it.ours < it.theirs


def is_number_for_text(_, it):
    return it.ours == str(it.theirs)


def is_reordered(_, it):
    return sorted(it.ours.split(",")) == sorted(it.theirs.split(","))


def was_not_asked_for(request, it):
    return it.ours == ABSENT and "fields=" in request.path


def is_of_a_routers_port(_, it):
    return it.holder.get("device_owner", "").startswith("network:router")


def has_no_binding_left(_, it):
    return it.holder.get("id") == "@port2" and "binding:vnic_type" not in it.holder


def is_of_a_former_binding(_, it):
    return not it.holder or (it.holder.get("status"), it.holder.get("vif_type")) == ("INACTIVE", "unbound")


def is_leaked_in_a_list(request, it):
    return request.role == "member" and it.path[0] == "networks" and it.ours == ABSENT


def has_fewer_for_a_member(request, it):
    return request.role == "member" and len(it.ours) < len(it.theirs)


def asked_for_no_address(request, it):
    return request.method == "POST" and request.attributes.get("fixed_ips") == it.ours == []


def counts_the_service_port(_, it):
    is_among_several = it.theirs == it.ours + 1 and str(it.body).count("'subnet_id'") > 1
    return is_among_several or (it.holder.get("ip_version") != 4 and "'ip_version': 6" in str(it.body))


def is_of_several_subnets(_, it):
    return len(it.holder["subnet_ids"]) > 1 and it.ours in it.holder["subnet_ids"]


def is_of_several_gateways(request, it):
    is_forgotten = it.theirs is None and request.kind != "router"
    others = len(it.holder.get("external_gateways", ())) - bool(it.holder.get("external_gateway_info"))
    return is_forgotten or others > 0


def has_more_for_an_empty_filter(request, it):
    is_whole_list = len(it.path) == 1 and isinstance(it.ours, list)
    return is_whole_list and any(value == "" for _, value in request.query) and len(it.ours) > len(it.theirs)


def has_fewer_for_another_case(request, it):
    keys = ("name", "device_id", "host", "binding:host_id")
    is_respelt = any(name in keys and value != value.lower() for name, value in request.query)
    is_respelt |= "name" in dict(request.query) and bool(re.search("'name': '[A-Z]", str(it.theirs)))
    return is_respelt and len(it.path) == 1 and len(it.ours) < len(it.theirs)


def is_of_a_hidden_attribute(request, it):
    return request.role == "member" and "binding:host_id" in dict(request.query) and it.ours == []


def has_peer_routes(_, it):
    return it.holder.get("segment_id") and all(route in it.ours for route in it.theirs)


def is_one_for_minus_one(_, it):
    return it.ours > it.theirs and (it.ours - it.theirs) % 2 == 0 and re.search("/3[12]'", str(it.body))


def is_collated(request, it):
    return "sort_key" in request.path and re.search("ünï|'name': '[A-Z]", str([it.body, it.our_body]))


def is_of_a_subport(_, it):
    return "parent_name" in it.holder.get("binding:profile", it.holder)


def differs_only_in_subports(request, it):
    def others(ports):
        return [
            port
            for port in ports
            if port.get("device_owner") != "trunk:subport"
            and "parent_name" not in port.get("binding:profile", ())
        ]

    return "binding:host_id" in dict(request.query) and len(others(it.ours)) == len(others(it.theirs))


def has_chosen_a_segment(request, it):
    given = request.attributes
    return request.method == "POST" and given.get("binding:host_id") and not given.get("fixed_ips")


def lacks_only_those_that_have_left(request, it):
    host = dict(request.query).get("binding:host_id")
    own = [port for port in it.theirs if "parent_name" not in port.get("binding:profile", ())]
    return host and sum(port.get("binding:host_id") == host for port in own) <= len(it.ours) < len(it.theirs)


def is_of_a_flat_segment(_, it):
    return it.ours is None and "flat" in (
        it.holder.get("network_type"),
        it.holder.get("provider:network_type"),
    )


def has_kept_snat_off(request, it):
    is_unsaid = "external_gateway" in str(request.body) and "enable_snat" not in str(request.body)
    return is_unsaid and "'enable_snat': False" in str(it.our_body) and "'enable_snat': True" in str(it.body)


def has_a_marker_alone(request, _):
    return "marker" in dict(request.query) and "limit" not in dict(request.query)


# Where both succeed: the case, patterns for the kind of request and for the attribute, and a test.
VALUES = [
    (INTERNAL, "port", "network", only_in_neutron),
    (
        INTERNAL,
        ROUTER_ACTIONS,
        "distributed|ha|gw_port_id|ha_vr_id|qos_(network_)?policy_id",
        only_in_neutron,
    ),
    (INTERNAL, "router", "qos_(network_)?policy_id", only_in_neutron),
    (INTERNAL, "security_group", "security_group_rules.standard_attr_id", only_in_neutron),
    (INTERNAL, ".*_addresses", "shared|standard_attr_id", only_in_neutron),
    (INTERNAL, "l3_agent", "start_flag", only_in_neutron),
    ("The priorities of a gateway's chassis", "l3_agent", "ha_chassis_priority", lambda _, it: it.ours <= 5),
    (INTERNAL, "quota", "router_route", only_in_neutron),
    (FURTHER, "port", "device_profile|numa_affinity_policy", only_in_baryon),
    (FURTHER, f".*router|{ROUTER_ACTIONS}", "distributed", only_in_baryon),
    (UNSTEADY, f".*router|{ROUTER_ACTIONS}", "external_gateway_info.qos_policy_id", exactly(None, ABSENT)),
    (UNSTEADY, "network_segment_range", "project_id", exactly(None, ABSENT)),
    (REVISION, ".*", "has_revised", exactly(True, False)),
    (REVISION, ".*_prefixes|onboard_network_subnets", "has_revised", exactly(False, True)),
    (SEVERAL_GATEWAYS, f"router|{ROUTER_ACTIONS}", "external_gateway(s|_info)", is_of_several_gateways),
    (PACKET_MINIMUM, "rule_type", "rule_types", lambda _, it: len(it.ours) == len(it.theirs) + 1),
    ("A trunk's `status`", "trunk|.*_subports", "status", exactly("DOWN", "ACTIVE")),
    (
        "An empty `fields`",
        ".*",
        ".*",
        lambda request, it: ("fields", "") in request.query and it.theirs == ABSENT,
    ),
    ("An empty filter on what is `null`", ".*", "[a-z_]+", has_more_for_an_empty_filter),
    ("A new subnet on a routed provider network", "subnet", "host_routes", has_peer_routes),
    ("A route's prefix with a netmask", ".*", ".*routes.destination", lambda _, it: "/255." in it.theirs),
    (
        "An IPv6 subnet's default gateway",
        "subnet",
        "gateway_ip",
        lambda _, it: it.holder["cidr"].endswith("/128"),
    ),
    ("The size of a `/31` or a `/32`", "ip_availability", ".*total_ips_in_subnet", is_one_for_minus_one),
    (UNSTEADY, "network", "is_default", only_in_baryon),
    (UNSTEADY, "subnetpool", "address_scope_id|default_quota", only_in_baryon),
    (UNSTEADY, "subnetpool", ".*_prefixlen", is_number_for_text),
    (UNSTEADY, "port|binding", "(.*vif_details.)?bound_drivers", only_in_baryon),
    (UNSTEADY, "port", "binding:.*", has_no_binding_left),
    (UNSTEADY, "floatingip", "port_forwardings.(description|..ternal_port(_range)?)", only_in_baryon),
    (UNSTEADY, "port_forwarding", "..ternal_port", exactly(None, ABSENT)),
    (UNSTEADY, "security_group", ".*belongs_to_default_sg", lambda _, it: it.theirs is None),
    (UNSTEADY, "security_group_rule", "tags", only_in_baryon),
    (UNSTEADY, "service_profile", "flavors", only_in_baryon),
    (UNSTEADY, ".*_router_interface|topology", "tenant_id", only_in_baryon),
    (UNNAMED, "security_group|security_group_rule|router", "(.*rules.)?description", exactly("", None)),
    (UNNAMED, "segment|flavor|service_profile", "name|description", exactly("", None)),
    (CHASSIS, ".*agent", "created_at|started_at", only_in_baryon),
    (CHASSIS, ".*agent", "id", neutrons_starts_with("compute-")),
    (CHASSIS, ".*agent", "configurations.bridge-mappings", is_reordered),
    (NO_ADDRESSES, "port", "fixed_ips|dns_assignment", asked_for_no_address),
    ("`backend` in `binding:vif_details`", "port|binding", "(.*vif_details.)?backend", only_in_baryon),
    (FIELDS, "agent|address_group", ".*", was_not_asked_for),
    ("An agent's `release` and `features`", ".*agent", "release|features", only_in_baryon),
    ("An L3 agent's `draining`", ".*agent", "draining", only_in_baryon),
    ("A quota of address groups", "quota", "address_group", only_in_baryon),
    ("The default quota of subnet pools", "quota", "subnetpool(.limit)?", exactly(100, -1)),
    ("A floating IP's `status`", "floatingip", "status", either_way("ACTIVE", "DOWN")),
    ("The `status` of a router's port on OVN", "port", "status", is_of_a_routers_port),
    ("The binding that a port has left", "binding", "vif_type|vif_details.*", is_of_a_former_binding),
    ("The driver's name in a QoS rule type", "rule_type", "drivers.name", exactly("ovn", "OVNQosDriver")),
    (
        "The `id` in the answer to giving a flavor a profile",
        "flavor_profile",
        "id",
        neutrons_starts_with("@flavor"),
    ),
    (SERVICE_PORT, "quota", "port.used", is_less),
    (SHARED_POOL, "quota", "rbac_policy.used", is_less),
    (
        "A member's list of networks with one segment and with several",
        "network",
        "provider:.*|segments",
        is_leaked_in_a_list,
    ),
    ("A member's floating IP pools", "floatingip_pool", "floatingip_pools", has_fewer_for_a_member),
    (
        "A member's list of another project's packet rate rules",
        "packet_rate_limit_rule",
        "[a-z_]+",
        has_fewer_for_a_member,
    ),
    (
        "`enabled: null` in an update",
        "flavor|service_profile",
        "enabled",
        lambda request, _: request.attributes.get("enabled", True) is None,
    ),
    (SERVICE_PORT, "ip_availability", ".*used_ips.*", counts_the_service_port),
    (
        "`subnet_id` of an interface on several subnets",
        ".*_router_interface",
        "subnet_id",
        is_of_several_subnets,
    ),
    ("A filter on a name or a key", ".*", "[a-z_]+", has_fewer_for_another_case),
    ("A filter on what the caller may not read", "port", "ports", is_of_a_hidden_attribute),
    (
        "A floating IP's `dns_name` with no Designate",
        "floatingip",
        "dns_name|dns_domain",
        lambda _, it: not it.theirs,
    ),
    (POINT_TO_POINT, "subnet", "allocation_pools.start", lambda _, it: "/127" in str(it.body)),
    ("Sorting by text", ".*", "[a-z_]+", is_collated),
    ("A `marker` without a `limit`", ".*", "[a-z_]+", has_a_marker_alone),
    ("A filter on `binding:host_id`", "port", "ports", lacks_only_those_that_have_left),
    ("A flat segment's `segmentation_id` of 0", "network|segment", ".*segmentation_id", is_of_a_flat_segment),
    (
        "`is_default` of another project's QoS policy",
        "policy",
        "is_default",
        lambda request, it: request.role == "member" and it.holder.get("project_id") == "@admin",
    ),
    (
        "A VLAN network that names no physical network",
        "network",
        "provider:physical_network",
        lambda request, it: "provider:physical_network" not in request.attributes and it.ours == "physnet1",
    ),
    (KEPT_SNAT, "router|.*_external_gateways", ".*enable_snat|has_revised", has_kept_snat_off),
    (
        UNSTEADY,
        "topology",
        "id|project_id",
        lambda request, it: "dry-run" in request.path and it.theirs == ABSENT,
    ),
    (
        FIELDS,
        "address_group",
        "address_groups",
        lambda request, it: "fields=" in request.path and len(it.ours) > len(it.theirs),
    ),
    (SUBPORT, "port", "binding:.*", is_of_a_subport),
    (SUBPORT, "port", "ports", differs_only_in_subports),
    ("A port on a host that reaches several segments", "port", "fixed_ips.subnet_id", has_chosen_a_segment),
]

# Where one refuses: the case, and patterns for the kind of request, for Baryon's answer and for Neutron's.
VERDICTS = [
    ("A request that Neutron fails on", ".*", "[234]", "500|409 Conflict.*HTTP 500"),
    (SHARED_POOL, "rbac_policy", "[24]", "409 OverQuota"),
    (OPTIONAL, "default_security_group_rule", "[24]", "400 .*Required attribute 'used_in"),
    (PACKET_MINIMUM, ".*", "20", "409 QosRuleNotSupported.*minimum_packet_rate"),
    ("A chassis's networks for DHCP", "dhcp_network", "20|409|404", "404 AgentNotFound"),
    (
        "A filter's value that no record can have",
        ".*",
        "200",
        "400 .*(is not an integer|protocol |for port|for ethertype|a CIDR format|RBAC object type)",
    ),
    (
        "`null` for an attribute that has a default",
        "network_segment_range|trunk",
        "[24]",
        "400 .*(project_id|physical_network|sub_ports).*'None'",
    ),
    ("A member's second gateway on one network", ".*", "403 .*a second gateway", "[24]"),
    ("Any text among a subnet's `service_types`", "subnet", "20", "400 InvalidSubnetServiceType"),
    (
        SERVICE_TYPES,
        "subnet|add_router_interface",
        "20",
        "400 .*included invalid subnet|409 .*valid service subnet",
    ),
    (TWICE, "subnet", "20", "409 NeutronDbObjectDuplicateEntry.*SubnetServiceType"),
    (TWICE, "update_external_gateways", "409 IpAddressAlreadyAllocated", "200"),
    (TWICE, ".*_external_gateways", "409 IpAddressAlreadyAllocated", "400 .*Duplicate IP address"),
    ("A `/31` with a gateway", "subnet", "201", "409 IpamValueInvalid.*/31"),
    (
        "A netmask in a subnet pool or an address group",
        "subnetpool|.*_prefixes|address_group|.*_addresses",
        "20",
        "400 .*/255.*is not a valid IP subnet",
    ),
    ("No prefixes to add or remove", ".*_prefixes", "200", "400 .*Request body contains invalid data"),
    ("An empty `protocol`", ".*security_group_rule", "201|409", "400 .*protocol '' not supported"),
    ("`ha: false` on OVN", "router", "20", "400 .*does not support ha=False"),
    (
        "A limit of 0 beside a minimum",
        ".*bandwidth.*_rule",
        "20",
        "409 QoSRuleParameterConflict.* value 0[ .]",
    ),
    (
        "An RBAC update that takes nothing from anybody",
        "rbac_policy",
        "200",
        "409 RbacPolicyInUse.*target_project",
    ),
    ("`PARENT` in another case", "default_security_group_rule", "400 .*'Parent' is not", "201"),
    ("One rule in two spellings of its prefix", ".*security_group_rule", "409 .*RuleExists", "201"),
    ("One default rule for each kind of group", "default_security_group_rule", "201", "409 .*RuleExists"),
    (FIELDS, "address_group", "200", "404 HTTPNotFound"),
    ("A member's trunk on another project's port", "trunk", "403 .*belongs to another project", "[24]"),
    (
        "Sharing a network with only the one project that uses it",
        "rbac_policy",
        "200",
        "409 .*Multiple projects are using",
    ),
    (TWO_FAULTS, ".*security_group_rule", "400 SecurityGroup", "400 SecurityGroupRuleParameterConflict"),
    (TWO_FAULTS, "rbac_policy", "400 InvalidActionForType", "400 .*(doesn't have access|Only admins can)"),
    (
        "A routed provider network with a tunnel among its segments",
        "port",
        "20",
        "409 HostNotConnectedToAnySegment",
    ),
    ("A trunk's parent as a router's interface", "add_router_interface", "409 PortInUseAsTrunkParent", "200"),
    (TWO_FAULTS, "add_router_interface", "400 InvalidIpForSubnet.*/128", "409 IpAddressAlreadyAllocated"),
    ("An empty `project_id`", ".*", "400 .*needs a project", "[24]"),
    (MALFORMED, "flavor", "400 HTTPBadRequest.*service_type", "400 InvalidServiceType"),
    (
        MALFORMED,
        "network_segment_range",
        "400 .*needs a physical_network",
        "400 .*requires 'physical_network'",
    ),
    (SUBPORT, "port", "409 PortInUseAsSubPort", "200"),
    (MALFORMED, ".*_prefixes", "400 HTTPBadRequest", "400 AddrFormatError"),
    (MALFORMED, "network_segment_range", "400 .*'network_type' not specified", "400 .*Sentinel"),
    (MALFORMED, "rbac_policy", "400 InvalidActionForType", "400 .*Invalid input for action"),
    (MALFORMED, ".*", "404 .*NotFound: \\w+ (x+|wrong) could", "400 .*is not a valid UUID"),
    (UNSEEN, "network_segment_range", "404 NetworkSegmentRangeNotFound", "404 (HTTPNotFound|None)"),
    ("Removing a gateway that a route needs", "router|.*_external_gateways", "400 InvalidRoutes", "200"),
    ("`mtu: 0` on a network with subnets", "network", "200", "409 NetworkMTUSubnetConflict.* 68"),
    (
        "Unsharing a group or a scope that only its owner uses",
        "rbac_policy",
        "20",
        "409 RbacPolicyInUse.*=\\*",
    ),
    (UNENFORCED, "network|port|.*_rule", "20", "409 QosRuleNotSupported"),
    (
        "Giving the default security group the name that it has",
        "security_group",
        "200|409 SecurityGroupInUse",
        "409 SecurityGroupDefaultAlreadyExists",
    ),
    ("Emptying a service profile", "service_profile", "400 ServiceProfileEmpty", "200"),
    ("Narrowing only a port forwarding's external ports", "port_forwarding", "400 .*as many as", "200"),
    ("A port and a range for one side of a port forwarding", "port_forwarding", "400 .*not both", ""),
    ("A `target_tenant` that is no UUID", "rbac_policy", "[24]", "400 .*'(wrong|x+)' is not a valid target"),
    (
        "A disabled flavor or profile",
        "router",
        "409 (Flavor|ServiceProfile)Disabled",
        "503|404 ServiceProfileDriver",
    ),
    ("Removing an address that a floating IP leads to", "port", "409 PortInUse: A floating IP", "200"),
    ("A filter or sort key on a plain attribute", ".*", "200", "400 .*is invalid attribute for"),
    (
        "An address pair whose MAC is not VRRP's, on a bound port",
        "port",
        "20",
        "400 InvalidVirtualMACAddress",
    ),
    ("Deleting an automatic network that is not there", "topology", "204", "409 AutoAllocationFailure"),
    ("An unknown extension", "extension", "404", "404 None"),
    ("Writing a QoS policy's tags under `/qos`", "tags", "200|403", "400 .*Invalid tags body"),
    (
        "A port's bindings or a flavor's profiles, for a caller who may not manage them",
        "binding|flavor_profile",
        "403",
        "200|400|404",
    ),
    ("Changing a record that the caller can only see", ".*", "403 PolicyNotAuthorized", "404 HTTPNotFound"),
    (
        "Reading the tags of another project's external network",
        "tags",
        "20|404 Tag",
        "403 .*get_network:tags",
    ),
    ("`null` for a new segment's `segmentation_id`", "segment", "201", "400 .*'None' is not an integer"),
    (TWO_FAULTS, "subnet", "403 .*rule:[a-z]+_subnet:|400 NetworkIdsDontMatch", "400|409"),
    ("A member's `segment_id` in a subnet's update", "subnet", "403 .*update_subnet:segment_id", "200"),
    (TWO_FAULTS, ".*", "400 .*Invalid input for", "403 PolicyNotAuthorized"),
    (TWO_FAULTS, ".*", "403 PolicyNotAuthorized", "400 .*Invalid (input for|value for|service type)"),
    (TWO_FAULTS, ".*", "412|400 .*Write If-Match", "4"),
    (TWO_FAULTS, ".*", "400", "400 .*Bad if-match"),
    (TWO_FAULTS, "port", "400", "400 .*(Duplicate IP address|DuplicateAddressPair)"),
    (TWO_FAULTS, "floatingip", "400 .*has no such IPv4", "404 QosPolicyNotFound"),
    (TWO_FAULTS, "subnet", "400 .*of the other IP version", "400 .*is not valid when ip_version"),
    (TWO_FAULTS, "trunk|.*_subports", "409 TrunkPortInUse", "400 .*[Ss]egmentation"),
    (TWO_FAULTS, "add_router_interface", "409 PortInUseAs", "409 PortInUse|400 .*at least one fixed IP"),
    (TWO_FAULTS, "trunk|.*_subports", "400 .*needs", "409"),
    (TWO_FAULTS, ".*_external_gateways", "400 UnableToMatchGateways", "400 .*not an external network"),
    (TWO_FAULTS, "subnet", "400 .*name server .* IP version", "409 GatewayIpInUse"),
    (TWO_FAULTS, ".*_rule", "409 QoSRulesConflict", "409 QoSRuleParameterConflict"),
    (
        TWO_FAULTS,
        ".*",
        "400 .*(for limit|limit: )",
        "400 .*(is invalid (attribute|value) for|to boolean|not an integer)",
    ),
    (TWO_FAULTS, ".*_extraroutes", "400 .*Invalid input for routes", "400 InvalidRoutes"),
    (TWO_FAULTS, "floatingip", "404 ExternalGatewayFor", "404 QosPolicyNotFound"),
    (TWO_FAULTS, "l3_router", "409 RouterNotHosted", "400 InvalidHAChassisPriority"),
    (TWO_FAULTS, "rbac_policy", "409 DuplicateRbacPolicy", "409 RbacPolicyInUse"),
    (TWO_FAULTS, "subnet", "400 SubnetSegmentAssociation", "400 SubnetsNotAllAssociated"),
]

# Faults that the two look for at different moments: the attribute, its value, and how an error names it.
FAULTS = [
    ("availability_zone_hints", ["nowhere"], "AvailabilityZone nowhere"),
    ("provider:network_type", "gre", "'gre'"),
    ("dns_name", "guest.other.", "dns_name.*(FQDN|is not in the domain)"),
    ("dscp_mark", 3, "3 is not"),
]

# Where one refuses for the form of the request: the case, and a test.
FORMS = [
    (
        "A hyphen in an action's name, or a slash after it",
        lambda request, _, theirs: (
            request.spelling
            and re.match("404 HTTPNotFound|400 .*read-only attribute external_gateways", theirs.summary)
        ),
    ),
    (
        "`null` for an attribute that has a default",
        lambda request, _, theirs: (
            theirs.status == 403
            and any(
                value is None and f":{name})" in theirs.summary for name, value in request.attributes.items()
            )
        ),
    ),
    (
        "`If-Match` on an update that changes nothing, or on an RBAC policy",
        lambda _, ours, theirs: ours.status == 412 and theirs.is_success and not theirs.has_revised,
    ),
    (
        UNSEEN,
        lambda request, ours, theirs: "marker=" in request.path and ours.status == 404 and theirs.is_success,
    ),
]

CASES = {case for case, *_ in VALUES + VERDICTS + FORMS} | {HELD, MISTYPED, MALFORMED}


def case_of_value(request, difference):
    for case, kinds, attribute, test in VALUES:
        is_about_it = re.fullmatch(kinds, request.kind) and re.fullmatch(attribute, difference.attribute)
        if is_about_it and test(request, difference):
            return case
    return None


def names_a_fault(request, answer):
    given = request.attributes
    return any(given.get(name) == value and re.search(words, answer.summary) for name, value, words in FAULTS)


def is_mistyped(request, ours):
    wrong = request.attributes.get(request.spoilt)
    wanted = "(an? (valid|string)|one of)" if isinstance(wrong, int) else ""
    return isinstance(wrong, list | dict | int) and re.match(f"400 .*' is not {wanted}", ours.summary)


def case_of_verdict(request, ours, theirs, may_be_hidden):
    for case, kinds, our_start, their_start in VERDICTS:
        is_like = re.match(our_start, ours.summary) and re.match(their_start, theirs.summary, re.DOTALL)
        if is_like and re.fullmatch(kinds, request.kind):
            return case
    for case, test in FORMS:
        if test(request, ours, theirs):
            return case
    if is_mistyped(request, ours):
        return MISTYPED
    overlooked = re.match(r"404 (?:Subnet|SecurityGroupRule)NotFound: [^@]*(@\w+)", theirs.summary)
    is_removal = request.method == "DELETE" or request.kind == "remove_router_interface"
    if overlooked and is_removal and ours.is_success and may_be_hidden(overlooked[1]):
        return HELD
    if ours.is_success or theirs.is_success or ours.status >= 500:
        return None
    missing = re.fullmatch(r"404 \w+NotFound: \w+ (@\w+) could not be found\.", ours.summary)
    if missing and may_be_hidden(missing[1]):
        return UNSEEN
    if {ours.verdict, theirs.verdict} == {"400 HTTPBadRequest", "400 InvalidInput"}:
        return MALFORMED
    return TWO_FAULTS if names_a_fault(request, ours) != names_a_fault(request, theirs) else None

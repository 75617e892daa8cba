"""The differences that are meant. docs/api.md gives the reason for each."""

# Of extensions that Baryon does not advertise, or internal to Neutron.
ONLY_IN_NEUTRON = """
    distributed dns_domain dns_publish_fixed_ip enable_default_route_bfd enable_default_route_ecmp
    external_gateways gw_port_id ha ha_vr_id ipv4_address_scope ipv6_address_scope propagate_uplink_status
    qinq qos_policy_id service_types shared standard_attr_id vlan_transparent
""".split()

# Neutron shows these in some answers and not in others. Only `backend` is Baryon's own.
ALWAYS_IN_BARYON = """
    address_scope_id backend bound_drivers default_quota description external_port_range flavors
    internal_port_range is_default qos_policy_id tags tenant_id
""".split()

# Neutron gives these one value or type in some answers, and another in others.
UNSTEADY = {
    "floatingip": {"status"},
    "security_group": {"security_group_rules.description", "security_group_rules.belongs_to_default_sg"},
    "security_group_rule": {"description"},
    "subnetpool": {"min_prefixlen", "default_prefixlen", "max_prefixlen"},
}

GENERAL_ERRORS = {"BadRequest", "HTTPBadRequest", "InvalidInput"}


def is_deliberate(request, what, ours, theirs):
    if ours.is_success and theirs.is_success:
        attribute, _, side = what.partition(" only in ")
        listed = {"Neutron": ONLY_IN_NEUTRON, "Baryon": ALWAYS_IN_BARYON, "": UNSTEADY.get(request.kind, ())}
        return attribute in listed[side]
    if ours.status >= 500:
        return False
    if theirs.is_success:
        return request.spoilt == "binding:host_id" and ours.status == 400
    if theirs.status == 500:
        return True
    if ours.is_success:
        return "is invalid attribute for" in theirs.error["message"]
    statuses, types = {ours.status, theirs.status}, {ours.error["type"], theirs.error["type"]}
    is_unseen = ours.status == 404 and ours.error["message"].endswith("could not be found.")
    is_seen_but_forbidden = (ours.status, theirs.error["type"]) == (403, "HTTPNotFound")
    has_two_faults = statuses == {400, 403} or request.spoilt is not None and 400 in statuses
    return (
        is_unseen
        or is_seen_but_forbidden
        or has_two_faults
        or statuses == {400}
        and bool(types & GENERAL_ERRORS)
    )

"""Finds the differences between two answers, apart from what each service chooses at random."""

import dataclasses
import ipaddress
import json
import re
from urllib.parse import parse_qsl, urlsplit

from service import HANDLE

# Neutron gives these in its database's order, which is mostly that of random ids.
UNORDERED = """
    external_gateways extra_dhcp_opts port_forwardings prefixes rules security_group_rules security_groups
    service_profiles subnet_ids subnet_ip_availability subnets sub_ports
""".split()
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\dZ?")
GENERATED_MAC = re.compile(r"fa:16:3e(:[0-9a-f]{2}){3}")
ALLOCATED = {"ip_address", "floating_ip_address", "fixed_ip_address"}
# Where requests ask for addresses, as values.py says.
ASKED_FOR = [ipaddress.ip_network(it) for it in ("10.0.0.0/13", "203.0.113.0/24", "2001:db8:1::/64")]
# Where a list's items have no project, this tells which round each is from.
ORIGINS = {
    "flavors": "id",
    "service_profiles": "id",
    "network_segment_ranges": "id",
    "floatingip_pools": "network_id",
}
ABSENT = "<absent>"


@dataclasses.dataclass
class Difference:
    # The keys that lead to the value. With none, the status or the error's type differs.
    path: list
    ours: object
    theirs: object
    # The object in Neutron's answer that holds the value, that whole answer, and Baryon's.
    holder: dict = dataclasses.field(default_factory=dict)
    body: object = None
    our_body: object = None
    messages: str = ""

    @property
    def attribute(self):
        return ".".join(self.path[1:] or self.path)

    @property
    def what(self):
        if not self.path:
            return f"Baryon {self.ours}, Neutron {self.theirs}"
        side = " only in Neutron" if self.ours == ABSENT else " only in Baryon" * (self.theirs == ABSENT)
        return self.attribute + side

    def __str__(self):
        return self.messages or f"Baryon {json.dumps(self.ours):.400} Neutron {json.dumps(self.theirs):.400}"


def is_chosen_by_the_service(text):
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    host = int(address) % (256 if address.version == 4 else 2**64)
    return host >= 40 or not any(address in network for network in ASKED_FOR)


def plain(value, key=""):
    match value:
        case dict() if "fqdn" in value and value["hostname"].startswith("host-"):
            return {"fqdn": re.sub(r"^host-[^.]*", "host", value["fqdn"])}
        case dict():
            return {name: plain(member, name) for name, member in value.items()}
        case list():
            return [plain(item, key) for item in value]
        case str() if key == "href":
            query = parse_qsl(urlsplit(value).query)
            return sorted(pair for pair in query if pair[0] != "marker" or "id" in dict(query))
        case str() if TIME.fullmatch(value):
            return re.sub(r"\d", "0", value)
        case str() if GENERATED_MAC.fullmatch(value):
            return "<mac>"
        case str() if key in ALLOCATED and is_chosen_by_the_service(value):
            return f"<IPv{ipaddress.ip_address(value).version} address>"
        case int() if key == "revision_number" or key.endswith("segmentation_id"):
            return "<number>"
    return value


def mentions(value, handles):
    return bool(handles) and not handles.isdisjoint(HANDLE.findall(json.dumps(value)))


def comparable(bodies, parted):
    """Lists without other rounds' records, and without those that the two no longer agree on."""
    items = [
        it for body in bodies for value in members(body).values() if isinstance(value, list) for it in value
    ]
    doubtful = {it.get("id") for it in items if isinstance(it, dict) and mentions(it, parted)} - {None}

    def belongs(key, item):
        return not isinstance(item, dict) or not (
            item.get(ORIGINS.get(key, "project_id")) == "<id>"
            or (item.get("id"), item.get("project_id")) == ("<id>", "")
            or item.get("id") in doubtful
            or mentions(item, parted)
            or has_no_counterpart(item)
            or (key == "ports" and item == {"id": "<id>"})
        )

    def sifted(key, value):
        return [it for it in value if belongs(key, it)] if isinstance(value, list) else value

    unlike = {
        key
        for body in bodies
        for key, it in members(body).items()
        if "_links" in key and mentions(it, parted)
    }
    return [
        {key: sifted(key, it) for key, it in members(body).items() if key not in unlike} for body in bodies
    ]


def members(body):
    return body if isinstance(body, dict) else {"body": body}


def has_no_counterpart(record):
    """docs/api.md lists the port for DHCP and metadata, and a shared subnet pool's RBAC policy."""
    is_of_a_shared_pool = (record.get("object_type"), record.get("target_tenant")) == ("subnetpool", "*")
    return record.get("device_owner") == "network:distributed" or is_of_a_shared_pool


def with_names_of_both(bodies):
    """Each service has extensions of its own, and its own words about them."""
    # After a colon, Neutron lists resources in no fixed order.
    ours, theirs = (
        {it["alias"]: it["name"].partition(":")[0] for it in body["extensions"]} for body in bodies
    )
    return [
        {"extensions": {alias: names[alias] for alias in ours.keys() & theirs}} for names in (ours, theirs)
    ]


def with_addresses_sorted(body):
    """docs/api.md lists the order in which a bulk create gives them."""
    for port in body.get("ports", []):
        for key in ("fixed_ips", "dns_assignment"):
            port[key].sort(key=lambda it: (it.get("ip_address", ""), it.get("subnet_id", "")))
    return body


def identity(item):
    if not isinstance(item, dict):
        return json.dumps(item)
    keys = """
        host id project_id security_group_id direction ethertype remote_group_id device_owner device_id
        network_id object_id action target_tenant fixed_ips subnet_id type name network_type cidr opt_name
        port_id protocol port_range_min port_range_max remote_ip_prefix remote_address_group_id
    """
    return json.dumps([item.get(key) for key in keys.split()], sort_keys=True)


def walk(ours, theirs, path, is_sorted, holder):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in sorted(ours.keys() | theirs.keys()):
            yield from walk(ours.get(key, ABSENT), theirs.get(key, ABSENT), [*path, key], is_sorted, theirs)
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        if not is_sorted if len(path) == 1 else path[-1] in UNORDERED:
            ours, theirs = sorted(ours, key=identity), sorted(theirs, key=identity)
        for pair in zip(ours, theirs, strict=True):
            yield from walk(*pair, path, is_sorted, holder)
    elif ours != theirs or type(ours) is not type(theirs):
        yield Difference(path, ours, theirs, holder)


def differences(request, ours, theirs, parted):
    if ours.verdict != theirs.verdict:
        messages = " | ".join(f"{it.error['message']:.250}" for it in (ours, theirs) if not it.is_success)
        yield Difference([], ours.verdict, theirs.verdict, messages=messages)
    elif ours.is_success:
        bodies = plain(comparable([ours.body, theirs.body], parted))
        if request.path == "extensions":
            bodies = with_names_of_both(bodies)
        if None not in (ours.has_revised, theirs.has_revised):
            bodies = [
                body | {"has_revised": it.has_revised}
                for body, it in zip(bodies, (ours, theirs), strict=True)
            ]
        if len(request.names) > 1:
            bodies = [with_addresses_sorted(body) for body in bodies]
        for difference in walk(*bodies, [], "sort_key" in request.path or request.method == "POST", {}):
            yield dataclasses.replace(difference, body=theirs.body, our_body=ours.body)

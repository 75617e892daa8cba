"""Finds the differences between two answers, apart from what each service chooses at random."""

import ipaddress
import json
import re

# Neutron gives these in the order of random ids.
UNORDERED = {"subnets", "security_groups", "security_group_rules", "port_forwardings", "rules", "subnet_ids"}
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
GENERATED_MAC = re.compile(r"fa:16:3e(:[0-9a-f]{2}){3}")
ALLOCATED = {"ip_address", "floating_ip_address", "fixed_ip_address"}


def is_chosen_by_the_service(text):
    """Requests ask only for addresses that end below 40, and those are in no allocation pool of theirs."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return int(address) % 2**64 >= 40 if address.version == 6 else int(address) % 256 >= 40 or "10.9" in text


def plain(value, key=""):
    match value:
        case dict() if "fqdn" in value and value["hostname"].startswith("host-"):
            return {"fqdn": re.sub(r"^host-[^.]*", "host", value["fqdn"])}
        # In Neutron these become ACTIVE a moment after the answer, when OVN has told it.
        case dict() if "status" in value and str(value.get("device_owner")).startswith("network:router"):
            return plain({name: member for name, member in value.items() if name != "status"})
        case dict():
            return {name: plain(member, name) for name, member in value.items()}
        case list() if key == "ports":
            return [plain(port) for port in value if port.get("device_owner") != "network:distributed"]
        case list():
            return [plain(item, key) for item in value]
        case str() if TIME.fullmatch(value):
            return "<time>"
        case str() if GENERATED_MAC.fullmatch(value):
            return "<mac>"
        case str() if key in ALLOCATED and is_chosen_by_the_service(value):
            return "<address>"
        case int() if key == "revision_number" or key.endswith("segmentation_id"):
            return "<number>"
    return value


def identity(item):
    if not isinstance(item, dict):
        return json.dumps(item)
    keys = (
        "id",
        "project_id",
        "security_group_id",
        "direction",
        "ethertype",
        "remote_group_id",
        "device_owner",
        "device_id",
        "network_id",
    )
    return json.dumps([item.get(key) for key in (*keys, "object_id", "action", "target_tenant", "fixed_ips")])


def walk(ours, theirs, path, is_sorted):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours.keys() | theirs.keys():
            if key not in ours or key not in theirs:
                yield f"{key} only in {'Baryon' if key in ours else 'Neutron'}", f"in {path}"
            else:
                yield from walk(ours[key], theirs[key], [*path, key], is_sorted)
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        if not is_sorted if len(path) == 1 else path[-1] in UNORDERED:
            ours, theirs = sorted(ours, key=identity), sorted(theirs, key=identity)
        for pair in zip(ours, theirs, strict=True):
            yield from walk(*pair, path, is_sorted)
    elif ours != theirs or type(ours) is not type(theirs):
        yield (
            ".".join(path[1:]) or "body",
            f"Baryon {json.dumps(ours):.300} Neutron {json.dumps(theirs):.300}",
        )


def differences(request, ours, theirs):
    """Each as its kind and an example."""

    def verdict(answer):
        return str(answer.status) if answer.is_success else f"{answer.status} {answer.error['type']}"

    if verdict(ours) != verdict(theirs):
        told = " | ".join(f"{it.error['message']:.200}" for it in (ours, theirs) if not it.is_success)
        yield f"Baryon {verdict(ours)}, Neutron {verdict(theirs)}", told
    elif ours.is_success:
        yield from walk(plain(ours.body), plain(theirs.body), [], "sort_key" in request.path)

"""The filters, orders and pages that lists are asked for."""

import spellings

THIS_ROUND = [("project_id", "@admin"), ("project_id", "@member")]
# Each service chooses these for itself, so a value that Neutron has shown would match only there.
CHOSEN = {"mac_address", "fixed_ip_address", "gateway_ip"}


def query(records, role, resource):
    random = records.random
    can_sort = resource.has_project and "name" in resource.filters
    (kind,) = random.choices(["plain", "sorted", "paged"], [6, 2 * can_sort, 2 * can_sort])
    if kind == "paged":
        return page(random, records.of[resource.kind])
    # Other rounds have left records too, and an admin would get them all.
    is_narrowed = resource.has_project and (role == "admin" or kind == "sorted" or random.random() < 0.8)
    pairs = THIS_ROUND * is_narrowed + [("network_id", "@network")] * (resource.kind == "segment")
    count = random.choice([0, 1, 1, 1, 1, 2] if resource.filters else [0, 0, 0, 1])
    for name in random.sample([*resource.filters * 3, "unknown"], count):
        pairs.append((name, filter_value(records, resource, name)))
    return pairs + (order(random, resource) if kind == "sorted" else [])


def filter_value(records, resource, name):
    """Mostly one that a record has, and often in another spelling or empty."""
    random = records.random
    held = [record.shown.get(name) for record in records.of[resource.kind] if name not in CHOSEN]
    tried = resource.create.get(name) or [base.get(name) for base in resource.bases]
    held, tried = (
        [it for it in all if isinstance(it, str | int) and it not in ("", "<id>")] for all in (held, tried)
    )
    value = random.choice(held or tried or ["a"])
    return random.choices([value, random.choice(spellings.of_value(value) or [value]), ""], [4, 4, 2])[0]


def order(random, resource):
    """Random ids break ties, so the answer shows only what it is sorted by."""
    pairs = [("sort_key", "name"), ("sort_dir", random.choice(["asc", "desc"] * 3 + ["up"]))]
    pairs += [("fields", "name"), ("fields", "device_owner")]
    if resource.kind == "port":
        return [*pairs, ("sort_key", "device_owner"), ("sort_dir", "asc")]
    return pairs + random.choice([[], [("limit", random.choice([1, 2, 0, -1, ""]))]])


def page(random, records):
    """Among records whose names differ, so that a marker has one place."""
    named = {record.shown["name"]: record.handle for record in records if record.shown["name"].isascii()}
    handles = [*named.values()] or ["@nothing"]
    pairs = [("id", handle) for handle in handles]
    pairs += [
        ("sort_key", "name"),
        ("sort_dir", random.choice(["asc", "desc"])),
        ("fields", "id"),
        ("fields", "name"),
    ]
    pairs += random.choice([[("limit", 1)], [("limit", 2)], [("limit", 9)], []])
    pairs += [("marker", random.choice([*handles * 3, "@nothing", ""]))]
    return pairs + random.choice([[], [], [("page_reverse", True)], [("page_reverse", "false")]])

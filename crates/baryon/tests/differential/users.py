"""An admin and a member who make requests at random, valid and invalid."""

import dataclasses
import re
from urllib.parse import urlencode

import spellings
from actions import ACTIONS, TAGGED, TAGGINGS
from queries import query
from records import Records
from resources import KINDS, RESOURCES
from service import Request
from stories import Stories

# Tried on every attribute.
WRONG = [7, -1, "wrong", [], {}, ["wrong"], [{}], "x" * 300, "@nothing"]
CONDITIONS = [*["revision_number=@revision"] * 3, *["revision_number=9999"] * 3, "revision_number=wrong", "*"]
# The attribute by which a record is a part of another, whose revision number it may then raise.
PARENTS = {
    "subnet": "network_id",
    "segment": "network_id",
    "security_group_rule": "security_group_id",
    "rbac_policy": "object_id",
}


class Users:
    def __init__(self, random):
        self.random, self.records = random, Records(random)

    def act(self):
        stories = Stories(self.records)
        yield from stories.set_up()
        while True:
            for request in stories.next() if self.random.random() < 0.04 else self.single():
                yield self.varied(request)

    def single(self):
        (resource,) = self.random.choices(RESOURCES, [resource.weight for resource in RESOURCES])
        (role,) = self.random.choices(["admin", "member"], [4 if resource.is_for_admins else 1, 1])
        actions = [self.create, self.update, self.show, self.list, self.delete, self.tag, self.special]
        (action,) = self.random.choices(actions, [28, 23, 6, 16, 6, 3, 18])
        request = action(role, resource)
        if request and ("@nothing" not in request.handles or self.random.random() < 0.3):
            yield request

    def varied(self, request):
        """Now and then with its path respelled, with a condition, or with an eye on a revision number."""
        changes = {}
        if self.random.random() < (0.25 if request.kind == "port_forwarding" else 0.04):
            changes["spelling"] = self.random.choice(spellings.of_path(request.path.partition("?")[0]))
        if request.method in ("PUT", "DELETE") and request.kind in KINDS and self.random.random() < 0.1:
            changes["if_match"] = self.random.choice(CONDITIONS)
        if request.method != "GET" and (request.kind == "rbac_policy" or self.random.random() < 0.25):
            changes["watched"] = self.parent(request)
        return dataclasses.replace(request, **changes)

    def parent(self, request):
        """The path of the record whose part the request changes."""
        known = {record.handle: record for records in self.records.of.values() for record in records}
        if part := re.match(r"(?:qos/)?[a-z-]+/(@\w+)/", request.path):
            handle = part[1]
        else:
            target = known.get(request.path.rpartition("/")[2])
            handle = str((target.shown if target else request.attributes).get(PARENTS.get(request.kind)))
        return known[handle].path if handle in known else None

    def attributes(self, base, choices, fewest):
        """Some valid values, one perhaps respelled. Or else one that is wrong, empty or absent."""
        random = self.random
        (manner,) = random.choices(["valid", "respelled", "wrong", "empty", "absent"], [58, 17, 11, 11, 3])
        # Without its allocation pools, a subnet would give away the addresses that requests ask for.
        names = [name for name in choices | base if name != "allocation_pools" or name not in base]
        name = random.choice(names)
        if manner == "wrong":
            name = random.choice([*names, "unknown", "id"])
            return base | {name: random.choice(WRONG)}, name
        if manner == "empty":
            return base | {name: random.choice(spellings.of_nothing(choices.get(name) or [base[name]]))}, name
        if manner == "absent":
            name = random.choice([it for it in names if it in base] or [None])
            return {key: value for key, value in base.items() if key != name}, None
        names = random.sample(sorted(choices), min(len(choices), random.choice([fewest, 1, 1, 2, 3])))
        body = base | {name: random.choice(choices[name]) for name in names}
        return random.choice(spellings.of_value(body) or [body]) if manner == "respelled" else body, None

    def create(self, role, resource):
        if not resource.bases:
            return None
        kind, records = resource.kind, self.records
        body, spoilt = self.attributes(self.random.choice(resource.bases), resource.create, 0)
        path, body = records.filled(role, [resource.path, body])
        if kind == "subnet" and self.crowds_a_fixture(body):
            return None
        if kind in ("network", "port") and self.random.random() < 0.05:
            both = {f"{kind}s": [body, records.filled(role, resource.bases[0])]}
            return Request(role, "POST", path, both, kind, [records.new_handle(kind) for _ in "12"], spoilt)
        return Request(role, "POST", path, {kind: body}, kind, [records.new_handle(kind)], spoilt)

    def crowds_a_fixture(self, subnet):
        """With a second IPv4 subnet there, too many requests would depend on which one a service chose."""
        return str(subnet.get("network_id")) in self.records.fixtures and subnet.get("ip_version") not in (
            6,
            "6",
        )

    def update(self, role, resource):
        if not resource.update or not self.records.changeable(resource.kind):
            return self.create(role, resource)
        target = self.records.pick(role, resource.kind, to_change=True)
        body, spoilt = self.attributes({}, resource.update, 1)
        body = self.records.filled(role, body, network=target.network)
        return Request(role, "PUT", target.path, {resource.kind: body}, resource.kind, spoilt=spoilt)

    def show(self, role, resource):
        if not self.records.of[resource.kind]:
            return self.create(role, resource)
        fields = self.random.choice(["", "", "", "?fields=id&fields=name", "?fields="])
        return Request(role, "GET", self.records.pick(role, resource.kind).path + fields, kind=resource.kind)

    def list(self, role, resource):
        path = f"{resource.path}?{urlencode(query(self.records, role, resource), safe='@')}"
        return Request(role, "GET", self.records.filled(role, path), kind=resource.kind)

    def delete(self, role, resource):
        if not self.records.changeable(resource.kind):
            return None
        return Request(
            role, "DELETE", self.records.pick(role, resource.kind, to_change=True).path, kind=resource.kind
        )

    def tag(self, role, _):
        kind, (method, path, body) = self.random.choice(TAGGED), self.random.choice(TAGGINGS)
        if not self.records.of[kind]:
            return None
        return Request(role, method, f"{self.records.pick(role, kind).path}/{path}", body, "tags")

    def special(self, role, _):
        (action,) = self.random.choices(ACTIONS, [action.weight for action in ACTIONS])
        if not all(
            self.records.of[kind] for kind in re.findall(r"@([a-z_]+)\b", action.path) if kind in KINDS
        ):
            return None
        role = action.role if action.role and self.random.random() < 0.75 else role
        body = self.random.choice(action.bodies)
        if self.random.random() < 0.1:
            body = self.random.choice(spellings.of_value(body) or [body])
        is_drastic = re.search("interface|gateways|onboard|subports", action.kind)
        path, body = self.records.filled(role, [action.path, body], to_change=is_drastic)
        return Request(role, action.method, path, body, action.kind)

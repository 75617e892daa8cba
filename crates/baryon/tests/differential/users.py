"""An admin and a member who make requests at random, valid and invalid."""

import dataclasses
import json
import re
from urllib.parse import urlencode

from resources import RESOURCES, WRONG, routes, subnet

KINDS = {resource.kind: resource for resource in RESOURCES}


@dataclasses.dataclass
class Request:
    role: str
    method: str
    path: str
    body: object = None
    kind: str = dataclasses.field(default="", repr=False)
    # The handle that the new record gets.
    creates: str | None = dataclasses.field(default=None, repr=False)
    # The attribute that was given a wrong value on purpose, if any.
    spoilt: str | None = dataclasses.field(default=None, repr=False)


@dataclasses.dataclass
class Record:
    handle: str
    role: str
    collection: str


class Users:
    def __init__(self, random):
        self.random, self.records, self.made = random, {kind: [] for kind in KINDS}, dict.fromkeys(KINDS, 0)
        # The first few records are there for the others to use, and are left as they are.
        self.fixtures = set()
        # Each network's owner, and its prefix of each IP version.
        self.owners, self.prefixes = {}, {}

    def act(self, count):
        fixtures = list(self.set_up())
        self.fixtures = {request.creates for request in fixtures}
        yield from fixtures[:count]
        for _ in range(count - len(fixtures)):
            role = self.random.choice(["admin", "member"])
            (resource,) = self.random.choices(RESOURCES, [resource.weight for resource in RESOURCES])
            actions = [self.create, self.update, self.show, self.list, self.delete, self.tag, self.special]
            (action,) = self.random.choices(actions, [30, 26, 14, 14, 6, 4, 6])
            yield action(role, resource)

    def set_up(self):
        def make(role, kind, body):
            return self.creation(role, KINDS[kind], KINDS[kind].path, body)

        yield make("admin", "network", {"router:external": True})
        public = subnet("203.0.113.0/24", "203.0.113.100", "203.0.113.200", network_id="@network0")
        yield make("admin", "subnet", public)
        yield make("member", "network", {})
        yield make(
            "member", "subnet", subnet("10.0.1.0/24", "10.0.1.100", "10.0.1.200", network_id="@network1")
        )
        yield make("member", "port", {"network_id": "@network1", "fixed_ips": [{"ip_address": "10.0.1.30"}]})
        yield make("member", "router", {"external_gateway_info": {"network_id": "@network0"}})
        yield Request("member", "PUT", "routers/@router0/add_router_interface", {"subnet_id": "@subnet1"})

    def learn(self, request, answers):
        if request.creates and all(answer.is_success for answer in answers):
            self.records[request.kind].append(Record(request.creates, request.role, request.path))
            self.owners[request.creates] = request.role
            if request.kind == "subnet":
                made = answers[0].body["subnet"]
                self.prefixes[made["network_id"], str(made["ip_version"])] = made["cidr"]
        if request.method == "DELETE" and any(answer.is_success for answer in answers):
            for records in self.records.values():
                records[:] = [record for record in records if not request.path.endswith(record.handle)]

    def pick(self, role, kind, to_change=False):
        """Mostly one of the caller's newest."""
        known = [it for it in self.records[kind] if not (to_change and it.handle in self.fixtures)]
        own = [record for record in known if record.role == role]
        choices = (own if own and self.random.random() < 0.85 else known)[-5:]
        nothing = Record("@nothing", role, re.sub(r"@\w+", "@nothing", KINDS[kind].path))
        return self.random.choice(choices or [nothing])

    def target(self, role, kind, to_change=True):
        record = self.pick(role, kind, to_change)
        return f"{record.collection}/{record.handle}"

    def filled(self, role, value):
        def handle(match):
            return self.pick(role, match[1]).handle if match[1] in KINDS else match[0]

        return json.loads(re.sub(r"@([a-z_]+)\b", handle, json.dumps(value)))

    def attributes(self, role, base, choices, fewest):
        """Some valid values, or else one wrong one."""
        if self.random.random() < 0.3:
            name = self.random.choice([*choices, *base, "unknown", "id"])
            return self.filled(role, base | {name: self.random.choice(WRONG)}), name
        names = self.random.sample(
            sorted(choices), min(len(choices), self.random.choice([fewest, 1, 1, 2, 3]))
        )
        return self.filled(role, base | {name: self.random.choice(choices[name]) for name in names}), None

    def creation(self, role, resource, path, body, spoilt=None):
        handle = f"@{resource.kind}{self.made[resource.kind]}"
        self.made[resource.kind] += 1
        return Request(role, "POST", path, {resource.kind: body}, resource.kind, handle, spoilt)

    def leaves_a_choice(self, role, subnet):
        """Whether the subnet would leave it to the service where a port's address comes from."""
        network, cidr = str(subnet["network_id"]), subnet.get("cidr")
        is_second = self.prefixes.get((network, str(subnet["ip_version"])), cidr) != cidr
        return is_second or role == "admin" and self.owners.get(network) == "member"

    def create(self, role, resource):
        body, spoilt = self.attributes(role, self.random.choice(resource.bases), resource.create, 0)
        if resource.kind == "subnet" and self.leaves_a_choice(role, body):
            return self.show(role, resource)
        return self.creation(role, resource, self.filled(role, resource.path), body, spoilt)

    def update(self, role, resource):
        if not resource.update:
            return self.create(role, resource)
        body, spoilt = self.attributes(role, {}, resource.update, 1)
        path = self.target(role, resource.kind)
        return Request(role, "PUT", path, {resource.kind: body}, resource.kind, spoilt=spoilt)

    def show(self, role, resource):
        query = self.random.choice(["", "", "?fields=id&fields=name"])
        return Request(role, "GET", self.target(role, resource.kind, False) + query, kind=resource.kind)

    def list(self, role, resource):
        if not resource.filters:
            return self.show(role, resource)
        # Other rounds have left records too.
        query = [] if "@" in resource.path else [("project_id", "@admin"), ("project_id", "@member")]
        for name in self.random.sample([*resource.filters, "unknown"], self.random.choice([0, 1, 1])):
            values = resource.create.get(name) or [resource.bases[0].get(name, "")]
            query.append((name, self.random.choice([value for value in values if value is not None])))
        if "name" in resource.filters and self.random.random() < 0.3:
            direction = self.random.choice(["asc", "desc", "up"])
            query += [
                ("sort_key", "name"),
                ("sort_dir", direction),
                ("fields", "name"),
                ("fields", "device_owner"),
            ]
            query += [("sort_key", "device_owner"), ("sort_dir", "asc")] * (resource.kind == "port")
        path = f"{resource.path}?{urlencode(query, safe='@')}"
        return Request(role, "GET", self.filled(role, path), kind=resource.kind)

    def delete(self, role, resource):
        return Request(role, "DELETE", self.target(role, resource.kind), kind=resource.kind)

    def tag(self, role, _):
        kind = self.random.choice(["network", "subnet", "port", "router", "security_group", "floatingip"])
        method, path, body = self.random.choice(
            [
                ("PUT", "tags", {"tags": ["b", "a"]}),
                ("PUT", "tags", {"tags": ["a", "a"]}),
                ("POST", "tags", {"tags": ["c"]}),
                *[(method, "tags/a", None) for method in ("GET", "PUT", "DELETE")],
                *[(method, "tags", None) for method in ("GET", "DELETE")],
            ]
        )
        return Request(role, method, f"{self.target(role, kind)}/{path}", body, "tags")

    def special(self, role, _):
        route = {"router": {"routes": routes(("10.30.0.0/16", "10.0.1.7"))}}
        kind, action, body = self.random.choice(
            [
                *[("router", "add_router_interface", {"subnet_id": "@subnet"})] * 3,
                ("router", "remove_router_interface", {"subnet_id": "@subnet"}),
                ("router", "add_router_interface", {}),
                ("router", "add_extraroutes", route),
                ("router", "remove_extraroutes", route),
                ("address_group", "add_addresses", {"addresses": ["10.3.0.1/24"]}),
                ("address_group", "remove_addresses", {"addresses": ["10.3.0.0/24"]}),
            ]
        )
        return Request(role, "PUT", f"{self.target(role, kind)}/{action}", self.filled(role, body), action)

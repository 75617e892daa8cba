"""An admin and a member who make requests at random, valid and invalid."""

import dataclasses
import json
import re
from urllib.parse import urlencode

from actions import ACTIONS, TAGGED, TAGGINGS
from resources import RESOURCES, WRONG, subnet
from service import Request

KINDS = {resource.kind: resource for resource in RESOURCES}


@dataclasses.dataclass
class Record:
    handle: str
    role: str
    collection: str


class Users:
    def __init__(self, random):
        self.random, self.records, self.made = random, {kind: [] for kind in KINDS}, dict.fromkeys(KINDS, 0)
        # These are there for the others to use, and are left as they are.
        self.fixtures = set()
        # Each network's prefix of each IP version.
        self.prefixes = {}

    def act(self):
        for request in self.set_up():
            self.fixtures.update(request.names)
            yield request
        yield from self.stock_up()
        while True:
            (resource,) = self.random.choices(RESOURCES, [resource.weight for resource in RESOURCES])
            (role,) = self.random.choices(["admin", "member"], [4 if resource.is_for_admins else 1, 1])
            actions = [self.create, self.update, self.show, self.list, self.delete, self.tag, self.special]
            (action,) = self.random.choices(actions, [30, 24, 9, 12, 6, 3, 16])
            request = action(role, resource)
            if request and ("@nothing" not in request.handles or self.random.random() < 0.4):
                yield request

    def set_up(self):
        public = subnet("203.0.113.0/24", "203.0.113.100", "203.0.113.200", network_id="@network0")
        private = subnet("10.0.1.0/24", "10.0.1.100", "10.0.1.200", network_id="@network1")
        yield self.make("admin", "network", {"router:external": True, "is_default": True})
        yield self.make("admin", "subnet", public)
        yield self.make("member", "network", {})
        yield self.make("member", "subnet", private)
        yield self.make(
            "member", "port", {"network_id": "@network1", "fixed_ips": [{"ip_address": "10.0.1.30"}]}
        )
        yield self.make("member", "router", {"external_gateway_info": {"network_id": "@network0"}})
        interface = {"subnet_id": "@subnet1"}
        yield Request(
            "member", "PUT", "routers/@router0/add_router_interface", interface, "add_router_interface"
        )
        yield self.make("member", "floatingip", {"floating_network_id": "@network0"})
        yield self.make(
            "member", "port", {"network_id": "@network1", "fixed_ips": [{"ip_address": "10.0.1.31"}]}
        )
        guest = {"network_id": "@network1", "device_owner": "compute:nova", "binding:host_id": "compute-1"}
        yield self.make("admin", "port", guest)
        yield self.find("admin", "agent", "host=compute-1")

    def stock_up(self):
        pool = {"name": "a", "prefixes": ["10.9.0.0/16"], "default_prefixlen": 24}
        yield self.make("admin", "subnetpool", pool | {"shared": True, "is_default": True})
        yield self.find("member", "security_group", "name=default&project_id=@member")
        yield self.make("admin", "policy", {})

    def make(self, role, kind, body):
        return Request(role, "POST", KINDS[kind].path, {kind: body}, kind, [self.new_handle(kind)])

    def find(self, role, kind, query):
        return Request(role, "GET", f"{KINDS[kind].path}?{query}", None, kind, [self.new_handle(kind)])

    def new_handle(self, kind):
        self.made[kind] += 1
        return f"@{kind}{self.made[kind] - 1}"

    def learn(self, request, answer):
        if not answer.is_success:
            return
        for handle in request.names:
            self.records[request.kind].append(Record(handle, request.role, request.path.partition("?")[0]))
        if request.names and request.kind == "subnet":
            made = answer.body["subnet"]
            self.prefixes[made["network_id"], str(made["ip_version"])] = made["cidr"]
        if request.method == "DELETE" and request.kind in KINDS:
            records = self.records[request.kind]
            records[:] = [record for record in records if not request.path.endswith(record.handle)]

    def pick(self, role, kind, to_change=False):
        """Mostly one of the caller's newest."""
        known = [it for it in self.records[kind] if not (to_change and it.handle in self.fixtures)]
        own = [record for record in known if record.role == role]
        choices = (own if own and self.random.random() < 0.85 else known)[-5:]
        nothing = Record("@nothing", role, re.sub(r"@\w+", "@nothing", KINDS[kind].path))
        return self.random.choice(choices if choices and self.random.random() < 0.98 else [nothing])

    def target(self, role, kind, to_change=True):
        record = self.pick(role, kind, to_change)
        return f"{record.collection}/{record.handle}"

    def filled(self, role, value, to_change=False):
        def handle(match):
            return self.pick(role, match[1], to_change).handle if match[1] in KINDS else match[0]

        return json.loads(re.sub(r"@([a-z_]+)\b", handle, json.dumps(value)))

    def attributes(self, role, base, choices, fewest):
        """Some valid values, or else one wrong one."""
        if self.random.random() < 0.2:
            name = self.random.choice([*choices, *base, "unknown", "id"])
            return self.filled(role, base | {name: self.random.choice(WRONG)}), name
        count = min(len(choices), self.random.choice([fewest, 1, 1, 2, 3]))
        names = self.random.sample(sorted(choices), count)
        return self.filled(role, base | {name: self.random.choice(choices[name]) for name in names}), None

    def leaves_a_choice(self, subnet):
        """Whether the subnet would leave it to the service where a port's address comes from."""
        cidr = subnet.get("cidr")
        return self.prefixes.get((str(subnet["network_id"]), str(subnet["ip_version"])), cidr) != cidr

    def create(self, role, resource):
        if not resource.bases:
            return None
        kind, path = resource.kind, self.filled(role, resource.path)
        body, spoilt = self.attributes(role, self.random.choice(resource.bases), resource.create, 0)
        if kind == "subnet" and self.leaves_a_choice(body):
            return None
        if kind in ("network", "port") and self.random.random() < 0.05:
            both = {f"{kind}s": [body, self.filled(role, resource.bases[0])]}
            return Request(role, "POST", path, both, kind, [self.new_handle(kind) for _ in "12"], spoilt)
        return Request(role, "POST", path, {kind: body}, kind, [self.new_handle(kind)], spoilt)

    def has_some(self, resource):
        return any(record.handle not in self.fixtures for record in self.records[resource.kind])

    def update(self, role, resource):
        if not resource.update or not self.has_some(resource):
            return self.create(role, resource)
        body, spoilt = self.attributes(role, {}, resource.update, 1)
        path = self.target(role, resource.kind)
        return Request(role, "PUT", path, {resource.kind: body}, resource.kind, spoilt=spoilt)

    def show(self, role, resource):
        if not self.records[resource.kind]:
            return self.create(role, resource)
        query = self.random.choice(["", "", "", "?fields=id&fields=name"])
        return Request(role, "GET", self.target(role, resource.kind, False) + query, kind=resource.kind)

    def list(self, role, resource):
        is_sorted = resource.has_project and "name" in resource.filters and self.random.random() < 0.25
        # Other rounds have left records too, and an admin would get them all.
        is_narrowed = resource.has_project and (role == "admin" or is_sorted or self.random.random() < 0.6)
        query = [("project_id", "@admin"), ("project_id", "@member")] * is_narrowed
        query += [("network_id", "@network")] * (resource.kind == "segment")
        names = [*resource.filters * 3, "unknown"]
        for name in self.random.sample(
            names, self.random.choice([0, 1, 1] if resource.filters else [0, 0, 0, 1])
        ):
            values = resource.create.get(name) or [base[name] for base in resource.bases if name in base]
            values = [it for it in values if isinstance(it, str | int)]
            query.append((name, self.random.choice(values or ["a"])))
        if is_sorted:
            query += [("sort_key", "name"), ("sort_dir", self.random.choice(["asc", "desc"] * 3 + ["up"]))]
            query += [("fields", "name"), ("fields", "device_owner")]
            if resource.kind == "port":
                query += [("sort_key", "device_owner"), ("sort_dir", "asc")]
            elif self.random.random() < 0.5:
                query += [("limit", self.random.choice([1, 2, 0, -1]))]
        path = f"{resource.path}?{urlencode(query, safe='@')}"
        return Request(role, "GET", self.filled(role, path), kind=resource.kind)

    def delete(self, role, resource):
        if not self.has_some(resource):
            return None
        return Request(role, "DELETE", self.target(role, resource.kind), kind=resource.kind)

    def tag(self, role, _):
        kind, (method, path, body) = self.random.choice(TAGGED), self.random.choice(TAGGINGS)
        if not self.records[kind]:
            return None
        return Request(role, method, f"{self.target(role, kind, False)}/{path}", body, "tags")

    def special(self, role, _):
        (action,) = self.random.choices(ACTIONS, [action.weight for action in ACTIONS])
        if not all(self.records[kind] for kind in re.findall(r"@([a-z_]+)\b", action.path) if kind in KINDS):
            return None
        role = action.role if action.role and self.random.random() < 0.75 else role
        path, body = self.filled(
            role, [action.path, self.random.choice(action.bodies)], "interface" in action.kind
        )
        return Request(role, action.method, path, body, action.kind)

"""One of the two services. Requests name records by handles such as @port3, which each has its own id for."""

import dataclasses
import json
import re
import uuid
from urllib.parse import parse_qsl

import requests
from spellings import PATHS

HANDLE = re.compile(r"@[a-z_]+\d*")
ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}")
UNKNOWN = "00000000-0000-4000-8000-000000000000"
# Records that would change what the next round's requests do.
CLOUD_WIDE = {
    "default_security_group_rule": "default-security-group-rules",
    "security_groups_default_statefulness": "security-groups-default-statefulness",
    "network_segment_range": "network_segment_ranges",
}


@dataclasses.dataclass
class Request:
    role: str
    method: str
    path: str
    body: object = None
    kind: str = dataclasses.field(default="", repr=False)
    # The handles that the records in the answer get.
    names: list = dataclasses.field(default_factory=list, repr=False)
    # The attribute that was given a wrong value on purpose, if any.
    spoilt: str | None = dataclasses.field(default=None, repr=False)
    # One of the other ways to write a path, if any.
    spelling: str | None = None
    # The If-Match header. In it, `@revision` is the record's own.
    if_match: str | None = None
    # The path of a record whose revision number the request may raise.
    watched: str | None = dataclasses.field(default=None, repr=False)

    @property
    def query(self):
        return parse_qsl(self.path.partition("?")[2], keep_blank_values=True)

    @property
    def handles(self):
        return HANDLE.findall(f"{self.path} {json.dumps(self.body)}")

    @property
    def project(self):
        return self.attributes.get("project_id", f"@{self.role}")

    @property
    def attributes(self):
        """Those of the record that it writes, or of the first of several."""
        body = self.body or {}
        given = body.get(self.kind) or body.get(f"{self.kind}s", [{}])[0]
        return given if isinstance(given, dict) else {}


@dataclasses.dataclass
class Answer:
    status: int
    # With handles in place of ids.
    body: object
    # Whether the watched record's revision number rose.
    has_revised: bool | None = None

    @property
    def is_success(self):
        return self.status < 300

    @property
    def error(self):
        error = self.body.get("NeutronError") if isinstance(self.body, dict) else None
        return error if isinstance(error, dict) else {"type": None, "message": str(self.body)}

    @property
    def verdict(self):
        return str(self.status) if self.is_success else f"{self.status} {self.error['type']}"

    @property
    def summary(self):
        return self.verdict if self.is_success else f"{self.verdict}: {self.error['message']}"


class Service:
    def __init__(self, url, callers):
        self.url, self.callers = url, callers
        self.ids = {f"@{role}": caller.project for role, caller in callers.items()}
        # No other round has taken these physical networks or this VNI.
        self.ids |= {"@physnet": uuid.uuid4().hex, "@ranged": uuid.uuid4().hex}
        self.ids["@vni"] = str(5000 + uuid.uuid4().int % 16_000_000)
        self.ids["@nothing"] = UNKNOWN
        self.handles = {id: handle for handle, id in self.ids.items()}

    def call(self, role, method, path, body=None, spelling=None, if_match=None):
        def with_ids(text):
            return HANDLE.sub(lambda handle: self.ids.get(handle[0], UNKNOWN), text)

        headers = {"X-Auth-Token": self.callers[role].token, "Content-Type": "application/json"}
        if if_match:
            headers["If-Match"] = if_match.replace("@revision", str(self.revision(path) or 0))
        data = None if body is None else with_ids(json.dumps(body))
        path, mark, query = f"/v2.0/{path}".partition("?")
        url = self.url + with_ids((PATHS[spelling](path) if spelling else path) + mark + query)
        return requests.request(method, url, data=data, headers=headers, timeout=300)

    def revision(self, path):
        answer = self.call("admin", "GET", f"{path}?fields=revision_number")
        return next(iter(answer.json().values())).get("revision_number") if answer.ok else None

    def send(self, request):
        before = self.revision(request.watched) if request.watched else None
        answer = self.call(
            request.role, request.method, request.path, request.body, request.spelling, request.if_match
        )
        after = self.revision(request.watched) if before is not None and answer.ok else None
        if request.names and answer.ok:
            found = next(iter(answer.json().values()))
            for handle, record in zip(
                request.names, found if isinstance(found, list) else [found], strict=False
            ):
                self.ids[handle], self.handles[record["id"]] = record["id"], handle
        text = ID.sub(lambda id: self.handles.get(id[0], "<id>"), answer.text.replace(self.url, ""))
        text = re.sub(rf'(?<=segmentation_id":) ?{self.ids["@vni"]}\b', '"@vni"', text)
        is_json = text.startswith(("{", "[", "null"))
        return Answer(
            answer.status_code,
            json.loads(text) if is_json else text or None,
            None if after is None else after > before,
        )

    def take_back(self, request):
        for handle in request.names:
            self.call("admin", "DELETE", f"{request.path}/{handle}")

    def end_round(self):
        """A cloud has one default of each, and the next round wants to set its own."""
        for kind in ("network", "subnetpool"):
            query = "is_default=true&project_id=@admin&project_id=@member"
            for record in self.call("admin", "GET", f"{kind}s?{query}").json()[f"{kind}s"]:
                if record.get("is_default"):  # Neutron ignores the filter on networks.
                    self.call("admin", "PUT", f"{kind}s/{record['id']}", {kind: {"is_default": False}})
        for kind, path in CLOUD_WIDE.items():
            for handle in [handle for handle in self.ids if re.fullmatch(rf"@{kind}\d+", handle)]:
                self.call("admin", "DELETE", f"{path}/{handle}")

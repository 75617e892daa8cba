"""One of the two services. Requests name records by handles such as @port3, which each has its own id for."""

import dataclasses
import json
import re
import uuid

import requests

HANDLE = re.compile(r"@[a-z_]+\d*")
ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}")
UNKNOWN = "00000000-0000-4000-8000-000000000000"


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
        self.url, self.callers, self.session = url, callers, requests.Session()
        self.ids = {f"@{role}": caller.project for role, caller in callers.items()}
        # No other round has taken this physical network or VNI.
        self.ids |= {"@physnet": uuid.uuid4().hex, "@vni": str(5000 + uuid.uuid4().int % 16_000_000)}
        self.ids["@nothing"] = UNKNOWN
        self.handles = {id: handle for handle, id in self.ids.items()}

    def call(self, role, method, path, body=None):
        def with_ids(text):
            return HANDLE.sub(lambda handle: self.ids.get(handle[0], UNKNOWN), text)

        headers = {"X-Auth-Token": self.callers[role].token, "Content-Type": "application/json"}
        data = None if body is None else with_ids(json.dumps(body))
        url = f"{self.url}/v2.0/{with_ids(path)}"
        return self.session.request(method, url, data=data, headers=headers, timeout=300)

    def send(self, request):
        answer = self.call(request.role, request.method, request.path, request.body)
        if request.names and answer.ok:
            found = next(iter(answer.json().values()))
            for handle, record in zip(
                request.names, found if isinstance(found, list) else [found], strict=False
            ):
                self.ids[handle], self.handles[record["id"]] = record["id"], handle
        text = ID.sub(lambda id: self.handles.get(id[0], "<id>"), answer.text.replace(self.url, ""))
        text = re.sub(rf'(?<=segmentation_id":) ?{self.ids["@vni"]}\b', '"@vni"', text)
        is_json = text.startswith(("{", "[", "null"))
        return Answer(answer.status_code, json.loads(text) if is_json else text or None)

    def take_back(self, request):
        for handle in request.names:
            self.call("admin", "DELETE", f"{request.path}/{handle}")

    def end_round(self):
        """A cloud has one default of each, and the next round wants to set its own."""
        for kind in ("network", "subnetpool"):
            query = "is_default=true&project_id=@admin&project_id=@member"
            for record in self.call("admin", "GET", f"{kind}s?{query}").json()[f"{kind}s"]:
                self.call("admin", "PUT", f"{kind}s/{record['id']}", {kind: {"is_default": False}})

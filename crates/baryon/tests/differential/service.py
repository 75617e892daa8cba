"""One of the two services. Requests name records by handles such as @port3, which each has its own id for."""

import dataclasses
import json
import re

import requests

HANDLE = re.compile(r"@[a-z_]+\d*")
ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}")
UNKNOWN = "00000000-0000-4000-8000-000000000000"


@dataclasses.dataclass
class Answer:
    status: int
    # With handles in place of ids.
    body: object
    new_id: str | None

    @property
    def is_success(self):
        return self.status < 300

    @property
    def error(self):
        error = self.body.get("NeutronError") if isinstance(self.body, dict) else None
        return error if isinstance(error, dict) else {"type": None, "message": str(self.body)}


class Service:
    def __init__(self, url, callers):
        self.url, self.callers, self.session = url, callers, requests.Session()
        self.ids = {f"@{role}": caller.project for role, caller in callers.items()} | {"@nothing": UNKNOWN}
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
        new_id = None
        if request.creates and answer.ok:
            new_id = next(iter(answer.json().values()))["id"]
            self.ids[request.creates], self.handles[new_id] = new_id, request.creates
        text = ID.sub(lambda id: self.handles.get(id[0], "<id>"), answer.text.replace(self.url, ""))
        is_json = text.startswith(("{", "[", "null"))
        return Answer(answer.status_code, json.loads(text) if is_json else text or None, new_id)

    def learn(self, request, answer, kept):
        """What only one service made is deleted again, so that the two stay alike."""
        if answer.new_id and not kept:
            self.call("admin", "DELETE", f"{request.path}/{answer.new_id}")

    def unshare(self):
        """Takes back the grants that can be, so that the next round has less to list."""
        for policy in self.call("admin", "GET", "rbac-policies?project_id=@admin").json()["rbac_policies"]:
            self.call("admin", "DELETE", f"rbac-policies/{policy['id']}")

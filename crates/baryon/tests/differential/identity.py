"""New projects in the rig's Keystone."""

import dataclasses
import uuid

import requests


@dataclasses.dataclass
class Caller:
    project: str
    token: str
    name: str


class Keystone:
    def __init__(self, url, password):
        self.url, self.password = url, password
        self.token = self.log_in("admin", {"name": "admin", "domain": {"id": "default"}})

    def log_in(self, user, project):
        user = {"name": user, "domain": {"id": "default"}, "password": self.password}
        identity = {"methods": ["password"], "password": {"user": user}}
        auth = {"identity": identity, "scope": {"project": project}}
        answer = requests.post(f"{self.url}/auth/tokens?nocatalog", json={"auth": auth}, timeout=60)
        answer.raise_for_status()
        return answer.headers["X-Subject-Token"]

    def call(self, method, path, body=None):
        headers = {"X-Auth-Token": self.token}
        answer = requests.request(method, f"{self.url}/{path}", json=body, headers=headers, timeout=60)
        answer.raise_for_status()
        return answer.json() if answer.content else None

    def new_callers(self):
        """An admin, a member and a service such as Nova, each in a project of their own."""
        callers = {}
        for role in ("admin", "member", "service"):
            name = f"differential-{uuid.uuid4().hex}"
            project = self.call("POST", "projects", {"project": {"name": name}})["project"]["id"]
            user = self.call("POST", "users", {"user": {"name": name, "password": self.password}})["user"]
            role_id = self.call("GET", f"roles?name={role}")["roles"][0]["id"]
            self.call("PUT", f"projects/{project}/users/{user['id']}/roles/{role_id}")
            callers[role] = Caller(project, self.log_in(name, {"id": project}), name)
        return callers

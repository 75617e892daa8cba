"""The Baryon and Keystone that scripts/services has started, and the look that a test takes at them."""

import os
import sys
from pathlib import Path

from keystoneauth1 import adapter, identity, session

WORK, DRIVERS = Path(sys.argv[1]), sys.argv[2]
AUTH_URL, REGION, PASSWORD = (os.environ[f"OS_{key}"] for key in ("AUTH_URL", "REGION_NAME", "PASSWORD"))

# The rig's user with the roles admin and service, as each service's own has.
SERVICE_LOGIN = f"""
auth_type = password
auth_url = {AUTH_URL}
username = nova
password = {PASSWORD}
user_domain_id = default
project_name = service
project_domain_id = default
region_name = {REGION}
"""


class User:
    def __init__(self, name):
        domains = {"user_domain_id": "default", "project_domain_id": "default"}
        login = identity.V3Password(AUTH_URL, username=name, password=PASSWORD, project_name=name, **domains)
        self.session = session.Session(login, timeout=60)
        self.project = self.session.get_project_id()
        self.network = adapter.Adapter(self.session, service_type="network", region_name=REGION)

    def call(self, method, path, body=None):
        """Returns what is inside the answer's one key."""
        answer = self.network.request(f"/v2.0/{path}", method, json=body, raise_exc=False)
        assert answer.ok, f"{method} {path}: {answer.text}"
        return next(iter(answer.json().values())) if answer.content else None

    def get(self, path):
        return self.call("GET", path)

    def create(self, kind, **attributes):
        return self.call("POST", f"{kind}s".replace("_", "-"), {kind: attributes})

    def named(self, collection, name):
        (record,) = self.get(f"{collection}?name={name}")
        return record


admin, member = User("admin"), User("demo")


def vlan(name, tag, *subnets, **attributes):
    """Makes a network with these subnets, and returns its id and theirs."""
    segment = {"network_type": "vlan", "physical_network": "physnet1", "segmentation_id": tag}
    attributes |= {f"provider:{key}": value for key, value in segment.items()}
    network = admin.create("network", name=name, **attributes)
    owned = {"network_id": network["id"], "project_id": network["project_id"]}
    return network["id"], *(admin.create("subnet", **owned, **subnet)["id"] for subnet in subnets)


def ports_on(network):
    """All but the network's own."""
    ports = admin.get(f"ports?network_id={network}")
    return [port for port in ports if not port["device_owner"].startswith("network:")]


def expect(record, wanted):
    actual = {key: record[key] for key in wanted}
    assert actual == wanted, f"expected {wanted}, and found {actual}"


def config_file(name, text):
    """Returns the arguments that make a service read it."""
    (WORK / name).write_text(text)
    return ["--config-file", str(WORK / name)]

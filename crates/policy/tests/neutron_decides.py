"""Reads a directory's name and cases as JSON, and prints what real Neutron's policy there says to each case."""

import json
import sys

import neutron.policy  # noqa: F401  (registers Neutron's own kinds of check)
from neutron.conf import policies
from neutron_lib import context
from neutron_lib.api import attributes, converters
from oslo_config import cfg
from oslo_policy import policy

# A running Neutron learns from its extensions that these are booleans.
SHARED = ("networks", "subnets", "subnetpools", "security_groups", "address_groups", "address_scopes", "policies")
for resource in SHARED:
    for field in ("shared", "router:external"):
        attributes.RESOURCES.setdefault(resource, {})[field] = {"convert_to": converters.convert_to_boolean}

request = json.load(sys.stdin)
cfg.CONF(["--config-dir", request["directory"]])
enforcer = policy.Enforcer(cfg.CONF)
enforcer.register_defaults(policies.list_rules())
enforcer.load_rules(True)
cases = [
    (case["target"], dict(context.ContextBase(is_admin=False, **case["creds"]).to_policy_values()))
    for case in request["cases"]
]


def answers(name: str) -> list[bool]:
    return [bool(enforcer.rules[name](target, creds, enforcer)) for target, creds in cases]


json.dump({name: answers(name) for name in request["rules"]}, sys.stdout)

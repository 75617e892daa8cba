"""Reads overrides and cases as JSON, and prints what real Neutron's rules say to each case."""

import json
import sys

import neutron.policy  # noqa: F401  (registers Neutron's own kinds of check)
from neutron.conf import policies
from neutron_lib.api import attributes, converters
from oslo_config import cfg
from oslo_policy import policy

# A running Neutron learns from its extensions that these are booleans.
for resource in ("networks", "subnets", "subnetpools", "security_groups", "address_groups", "policies"):
    for field in ("shared", "router:external"):
        attributes.RESOURCES.setdefault(resource, {})[field] = {"convert_to": converters.convert_to_boolean}

request = json.load(sys.stdin)
texts = {rule.name: rule.check_str for rule in policies.list_rules()} | request["overrides"]
rules = policy.Rules.from_dict(texts)
enforcer = policy.Enforcer(cfg.ConfigOpts(), rules=rules, use_conf=False)


def answers(name: str) -> list[bool]:
    return [bool(enforcer.rules[name](case["target"], case["creds"], enforcer)) for case in request["cases"]]


json.dump({name: answers(name) for name in request["rules"]}, sys.stdout)

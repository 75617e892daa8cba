"""Takes a JSON file of directories, rules' names and cases, and asks real Neutron's policy in each directory.

It prints each rule's answers to the cases, or null where Neutron would not start.
"""

import json
import logging
import sys
from pathlib import Path

import neutron.policy  # noqa: F401  (registers Neutron's own kinds of check)
from neutron.conf import policies
from neutron_lib import context
from neutron_lib.api import attributes, converters
from neutron_lib.policy import _engine
from oslo_config import cfg
from oslo_policy import policy

logging.disable()

# A running Neutron learns from its extensions that these are booleans.
SHARED = (
    "networks",
    "subnets",
    "subnetpools",
    "security_groups",
    "address_groups",
    "address_scopes",
    "policies",
)
for resource in SHARED:
    for field in ("shared", "router:external"):
        attributes.RESOURCES.setdefault(resource, {})[field] = {"convert_to": converters.convert_to_boolean}

registry = policy.Enforcer(cfg.CONF)
registry.register_defaults(policies.list_rules())
request = json.loads(Path(sys.argv[1]).read_text())


def allows(enforcer: policy.Enforcer, name: str, target: dict, creds: dict) -> bool:
    try:
        return bool(policy.RuleCheck("rule", name)(target, creds, enforcer))
    except Exception:  # The caller gets 500.
        return False


def decide(directory: str) -> dict[str, list[bool]] | None:
    cfg.CONF(["--config-dir", directory])
    enforcer = policy.Enforcer(cfg.CONF)
    enforcer.registered_rules = registry.registered_rules  # Registering them each time is slow.
    _engine._ROLE_ENFORCER = None  # It says who is an admin, and reads the files once.
    try:
        enforcer.load_rules(True)
        cases = [
            (it["target"], dict(context.ContextBase(**it["creds"]).to_policy_values()))
            for it in request["cases"]
        ]
    except Exception:
        return None
    return {name: [allows(enforcer, name, *case) for case in cases] for name in request["rules"]}


json.dump([decide(directory) for directory in request["directories"]], sys.stdout)

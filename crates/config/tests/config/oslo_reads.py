"""Takes a JSON file of keys and command lines, and prints what Neutron reads: null if it refuses."""

import json
import logging
import sys
from pathlib import Path

from keystoneauth1 import loading
from neutron.conf import common, quota
from neutron.conf.db import l3_gwmode_db
from neutron.conf.plugins.ml2 import config as ml2
from neutron.conf.services import provider_configuration
from oslo_config import cfg
from oslo_policy import opts as policy

logging.disable()
request = json.loads(Path(sys.argv[1]).read_text())

conf = cfg.ConfigOpts()
conf.register_opts(common.core_opts + l3_gwmode_db.L3GWMODE_OPTS)
conf.register_opts(ml2.ml2_opts, "ml2")
conf.register_opts(quota.core_quota_opts, "QUOTAS")
conf.register_opts(provider_configuration.serviceprovider_opts, "service_providers")
policy.set_defaults(conf)
conf.register_opts(common.nova_opts, "nova")
loading.register_auth_conf_options(conf, "keystone_authtoken")
loading.register_auth_conf_options(conf, "nova")
loading.register_session_conf_options(conf, "nova")


def value(section: str, key: str) -> object:
    if section == "nova" and key in ("username", "password", "project_name"):
        return loading.load_auth_from_conf_options(conf, section).get_cache_id_elements()[key]
    read = (conf if section == "DEFAULT" else conf[section])[key]
    if key in ("policy_file", "policy_dirs"):
        found = map(conf.find_file, [read] if key == "policy_file" else read)
        return [path for path in found if path and path.startswith(request["root"])]
    return [item for item in read if item] if isinstance(read, list) else read


def read(arguments: list[str]) -> list[object] | None:
    try:
        conf(arguments, default_config_files=[], default_config_dirs=[], use_env=False)
        return [value(*key) for key in request["keys"]]
    except (cfg.Error, RecursionError):
        return None


json.dump([read(arguments) for arguments in request["commands"]], sys.stdout)

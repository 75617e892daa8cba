"""Takes lists of files as JSON, and prints what the real oslo.config reads from each: null if it refuses."""

import json
import sys

from oslo_config import cfg

OPTIONS = [
    (None, cfg.PortOpt("bind_port", default=9696)),
    (None, cfg.StrOpt("dns_domain", default="openstacklocal")),
    (None, cfg.BoolOpt("enable_snat_by_default", default=True)),
    ("ml2", cfg.IntOpt("path_mtu", default=0)),
    ("ml2", cfg.ListOpt("mechanism_drivers", default=["linuxbridge"])),
    ("ml2", cfg.ListOpt("project_network_types", default=["vxlan"], deprecated_name="tenant_network_types")),
    ("service_providers", cfg.MultiStrOpt("service_provider", default=[])),
]


def read(files: list[str]) -> list[object] | None:
    conf = cfg.ConfigOpts()
    for group, option in OPTIONS:
        conf.register_opt(option, group)
    try:
        conf([], default_config_files=files, default_config_dirs=[], use_env=False)
        return [(conf[group] if group else conf)[option.name] for group, option in OPTIONS]
    except cfg.Error:
        return None


json.dump([read(files) for files in json.loads(sys.argv[1])], sys.stdout)

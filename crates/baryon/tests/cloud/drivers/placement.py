"""Real Placement on a free loopback port, until it is ended. It prints its URL once it serves.

    $RIG_HOME/placement/bin/python placement.py DIRECTORY

DIRECTORY holds `placement.conf`, with a `[keystone_authtoken]` section, and gets the database.
"""

import sys
from pathlib import Path
from wsgiref.simple_server import make_server

from oslo_config import cfg
from placement import conf, db_api, deploy
from placement.db.sqlalchemy import migration

directory = Path(sys.argv[1])
settings = cfg.ConfigOpts()
conf.register_opts(settings)
settings.set_default("connection", f"sqlite:///{directory}/placement.db", group="placement_database")
settings.set_default("sqlite_synchronous", False, group="placement_database")
settings([], project="placement", default_config_files=[str(directory / "placement.conf")])
db_api.configure(settings)
migration.create_schema()

with make_server("127.0.0.1", 0, deploy.loadapp(settings)) as server:
    print(f"serving at http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()

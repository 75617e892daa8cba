"""Heat's API and its engine as threads of this process, so that they need no message queue between them."""

import os
import sys
import threading

import pymysql
from cheroot import wsgi
from cloud import AUTH_URL, PASSWORD, REGION, SERVICE_LOGIN, WORK, config_file

# The engine's own entry point chooses threads over eventlet, which must come before Heat's other modules.
from heat.cmd.engine import CONF
from heat.common import config, messaging
from heat.db import migration
from heat.engine.service import EngineService
from heat.rpc.api import ENGINE_TOPIC
from oslo_log import log

# Heat's threads fail on SQLite's locks, so it has a database in the MariaDB of the rig's Keystone.
SOCKET, DATABASE = os.environ["MARIADB_SOCKET"], REGION.replace("-", "_")
SETTINGS = f"""
[DEFAULT]
log_file = {WORK}/heat.log
transport_url = fake://
auth_encryption_key = {"k" * 32}
region_name_for_services = {REGION}
environment_dir = {WORK}/environment.d
template_dir = {WORK}/templates
# A resource that fails once is a fault.
action_retry_limit = 0
[database]
connection = mysql+pymysql://root@localhost/{DATABASE}?unix_socket={SOCKET}
[paste_deploy]
api_paste_config = {sys.prefix}/etc/heat/api-paste.ini
[trustee]
auth_type = password
auth_url = {AUTH_URL}
username = nova
password = {PASSWORD}
user_domain_id = default
[keystone_authtoken]
www_authenticate_uri = {AUTH_URL}
interface = public
{SERVICE_LOGIN}
"""


def start():
    """Returns the URL of the API."""
    log.register_options(CONF)
    CONF(config_file("heat.conf", SETTINGS), project="heat", prog="heat-api")
    log.setup(CONF, "heat")
    sys.excepthook = sys.__excepthook__
    config.set_config_defaults()
    messaging.setup()
    with pymysql.connect(unix_socket=SOCKET, user="root") as connection:
        connection.query(f"DROP DATABASE IF EXISTS {DATABASE}")
        connection.query(f"CREATE DATABASE {DATABASE}")
    migration.db_sync()
    EngineService(CONF.host, ENGINE_TOPIC).start()
    server = wsgi.Server(("127.0.0.1", 0), config.load_paste_app())
    server.prepare()
    threading.Thread(target=server.serve).start()
    return f"http://127.0.0.1:{server.bind_addr[1]}/v1"

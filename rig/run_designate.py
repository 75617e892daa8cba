"""Runs all of Designate's services in one process, so that they need no message queue. For ./designate."""

# mypy: disable-error-code="import-not-found"

import sys
from pathlib import Path
from wsgiref.simple_server import make_server

import designate.cmd  # noqa: F401 (chooses threads, which must come before the other imports)
from designate import utils
from designate.central import service as central
from designate.manage.database import DatabaseCommands
from designate.manage.pool import PoolCommands
from designate.mdns import service as mdns
from designate.producer import service as producer
from designate.worker import service as worker
from oslo_config import cfg
from oslo_log import log
from paste import deploy
from sqlalchemy import Engine, event


def lock_early(statement: str, parameters: object, **_: object) -> tuple[str, object]:
    """SQLite waits for its lock at the start of a transaction, but fails if it is taken in the middle."""
    return "BEGIN IMMEDIATE" if statement == "BEGIN" else statement, parameters


def main(port: int) -> None:
    utils.read_config("designate", ["designate", "--config-file", "designate.conf"])
    event.listen(Engine, "before_cursor_execute", lock_early, named=True, retval=True)
    is_new = not Path("designate.db").exists()
    if is_new:
        DatabaseCommands().sync()
    log.setup(cfg.CONF, "designate")
    central.Service().start()
    if is_new:
        PoolCommands().update("pools.yaml", delete=False)
    for part in (mdns, worker, producer):
        part.Service().start()
    api = deploy.loadapp(f"config:{sys.prefix}/etc/designate/api-paste.ini", name="osapi_dns")
    make_server("127.0.0.1", port, api).serve_forever()


if __name__ == "__main__":
    main(int(sys.argv[1]))

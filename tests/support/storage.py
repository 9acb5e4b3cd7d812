"""New databases and buckets on the PostgreSQL that .ci/services starts, and on a SeaweedFS."""

import os
import shutil
from contextlib import contextmanager

import httpx
import pytest
import sqlalchemy as sa

from shared.record import new_id
from tests.support.hospital import running
from tests.support.rig import wait_for
from tests.support.servers import free_port

_MISSING = "needs PostgreSQL and SeaweedFS: source .ci/services"


def new_database(options=""):
    """Its URL."""
    name, url = f"t{new_id()}", sa.make_url(os.environ.get("TEST_POSTGRES_URL") or pytest.skip(_MISSING))
    engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} {options}")
    engine.dispose()
    return url.set(database=name)


@contextmanager
def seaweed(folder):
    """Yield a function that gives the `s3` setting of a new bucket, which SeaweedFS makes at the first write.

    Version 4.18 can keep a core busy while idle, so it runs only for the tests that need it.
    """
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.{kind}": free_port() for part in parts for kind in ("port", "port.grpc")}
    keys = {"endpoint": f"http://127.0.0.1:{ports['s3.port']}", "access_key": "tests", "secret_key": new_id()}
    options = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "s3": "true",
        "s3.port.iceberg": 0,
    }
    options |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 64, "volume.max": 200}
    command = [
        "env",
        "-i",
        f"AWS_ACCESS_KEY_ID={keys['access_key']}",
        f"AWS_SECRET_ACCESS_KEY={keys['secret_key']}",
    ]
    command += [shutil.which("weed") or pytest.skip(_MISSING), "server"]
    command += [f"-{name}={value}" for name, value in options.items()]
    with running(folder, ports["s3.port"], *command):
        wait_for(lambda: httpx.get(f"{keys['endpoint']}/healthz", trust_env=False, timeout=60).is_success)
        yield lambda: keys | {"bucket": f"t{new_id()}"}

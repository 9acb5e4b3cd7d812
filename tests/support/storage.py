"""New databases and buckets on the PostgreSQL and SeaweedFS that .ci/services starts."""

import os

import pytest
import sqlalchemy as sa

from shared.record import new_id


def _given(name):
    return os.environ.get(name) or pytest.skip("needs PostgreSQL and SeaweedFS: source .ci/services")


def new_database(options=""):
    """Its URL."""
    name, url = f"t{new_id()}", sa.make_url(_given("TEST_POSTGRES_URL"))
    engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} {options}")
    engine.dispose()
    return url.set(database=name)


def new_bucket():
    """The `s3` setting. SeaweedFS makes the bucket at the first write."""
    keys = {key: _given(f"TEST_S3_{key.upper()}") for key in ("endpoint", "access_key", "secret_key")}
    return keys | {"bucket": f"t{new_id()}"}

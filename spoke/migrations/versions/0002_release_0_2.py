"""What release 0.2 changes in the spoke's tables."""

import json
import re

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _make_room_for_readable()
    _file_cases_by_key()


def _make_room_for_readable() -> None:
    """Tier 5 is now for what release waits for. Images queued unmeasured need all their layers, from tier 7."""
    op.execute(sa.text("UPDATE parts SET tier = CASE WHEN tier = 7 THEN 5 ELSE tier + 1 END WHERE tier >= 5"))


def _file_cases_by_key() -> None:
    """By the patient's bare id, and by each image's pixels and study."""
    table = op.create_table(
        "case_keys",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("case_id", sa.String(length=16), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"]),
        sa.PrimaryKeyConstraint("key", "case_id"),
    )
    connection = op.get_bind()
    records = sa.text("SELECT record FROM cases").execution_options(yield_per=1000)
    for case in map(json.loads, connection.scalars(records)):
        letters = re.sub(r"[\W_]", "", case["details"]["patient"]["id"].casefold())
        keys = {"id " + re.sub(r"(?<!\d)0+(?=\d)", "", letters)}
        for image in case["images"].values():
            keys.add(f"pixels {image['pixels_sha256'][:32]}")
            if (study := image.get("provenance", {}).get("study_uid")) and not image.get("prior_date"):
                keys.add(f"study {study}")
        connection.execute(table.insert(), [{"key": key, "case_id": case["id"]} for key in keys])

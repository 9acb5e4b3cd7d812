"""What release 0.2 changes in the hub's tables."""

import json
import re

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _time_readable()
    _file_cases_by_key()
    _serve_the_dashboard()


def _time_readable() -> None:
    """Images that were compressed without being measured became readable when they were complete."""
    op.add_column("cycles", sa.Column("readable_s", sa.Double(), nullable=True))
    op.execute("UPDATE cycles SET readable_s = complete_s")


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
    records = sa.text("SELECT record FROM case_records").execution_options(yield_per=1000)
    for case in map(json.loads, connection.scalars(records)):
        letters = re.sub(r"[\W_]", "", case["details"]["patient"]["id"].casefold())
        keys = {"id " + re.sub(r"(?<!\d)0+(?=\d)", "", letters)}
        for image in case["images"].values():
            keys.add(f"pixels {image['pixels_sha256'][:32]}")
            if (study := image.get("provenance", {}).get("study_uid")) and not image.get("prior_date"):
                keys.add(f"study {study}")
        connection.execute(table.insert(), [{"key": key, "case_id": case["id"]} for key in keys])


def _serve_the_dashboard() -> None:
    """Renamed sites, the audit trail by date, and the outcomes of forms."""
    op.add_column("sites", sa.Column("issuer", sa.Text(), nullable=True))
    op.create_index("ix_events_at", "events", ["at"])
    op.create_table(
        "form_outcomes",
        sa.Column("name", sa.String(length=64), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )

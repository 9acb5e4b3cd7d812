"""What release 0.2 changes in the hub's tables."""

import hashlib
import json
import re

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _time_readable()
    _list_follow_ups()
    _await_results()
    _file_cases_by_key()
    _serve_the_dashboard()
    _compare_by_hash()
    _track_copies()
    _ask_for_commitment()
    _await_images()


def _ask_for_commitment() -> None:
    op.add_column("deliveries", sa.Column("commitment", sa.Integer(), nullable=True))
    op.create_index("ix_deliveries_instance_uid", "deliveries", ["instance_uid"])


def _await_images() -> None:
    op.create_table(
        "waiting_companions",
        sa.Column("site_id", sa.String(16), sa.ForeignKey("sites.id"), primary_key=True),
        sa.Column("study_uid", sa.Text(), primary_key=True),
        sa.Column("sop_instance_uid", sa.Text(), primary_key=True),
        sa.Column("added_at", sa.Double(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
    )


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


def _list_follow_ups() -> None:
    """Items come from a case's events, so the hub derives them on opening, for each case that is marked here."""
    op.create_table(
        "follow_ups",
        sa.Column("case_id", sa.String(16), sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("id", sa.String(16), primary_key=True),
        sa.Column("site_id", sa.String(16), sa.ForeignKey("sites.id"), nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=False),
        sa.Column("opened_at", sa.Double(), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("view", sa.Text()),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("due", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("voided", sa.Boolean(), nullable=False),
        sa.Column("call_back", sa.Boolean(), nullable=False),
        sa.Column("needs_review", sa.Boolean(), nullable=False),
        sa.Column("listed", sa.Boolean(), nullable=False, index=True),
        sa.Column("outcome", sa.Text()),
        sa.Column("ended_at", sa.Double()),
        sa.Column("done_on", sa.Text()),
    )
    op.add_column("cases", sa.Column("unread", sa.Integer(), nullable=False, server_default="0"))
    op.create_index("ix_cases_unread", "cases", ["unread"])
    # Those still on the worklist, for their summaries, and those of which anything was asked.
    op.execute(
        "INSERT INTO notes (name, value) SELECT 'stale case ' || id, '' FROM cases "
        "WHERE urgency < 3 OR id IN (SELECT case_id FROM events WHERE kind = 'decision' "
        """AND record NOT LIKE '%"answer"_"no_further"%')"""
    )


def _await_results() -> None:
    results = op.create_table(
        "results",
        sa.Column("case_id", sa.String(16), sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("site_id", sa.String(16), sa.ForeignKey("sites.id"), nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=False),
        sa.Column("accession_key", sa.Text(), nullable=False, index=True),
        sa.Column("exam_date", sa.Text(), nullable=False, index=True),
        sa.Column("state", sa.Integer(), nullable=False),
        sa.Column("category", sa.Text()),
        sa.Index("ix_results_awaited", "site_id", "state", "exam_date"),
    )
    connection = op.get_bind()
    records = sa.text("SELECT record FROM case_records").execution_options(yield_per=1000)
    rows = [
        {
            "case_id": case["id"],
            "site_id": case["site"],
            "patient_id": case["details"]["patient"]["id"],
            "accession_key": case["details"]["accession"].casefold(),
            "exam_date": case["details"]["exam_date"],
            "state": 2 if case["state"] == "withdrawn" else 0,
        }
        for case in map(json.loads, connection.scalars(records))
    ]
    if rows:
        connection.execute(results.insert(), rows)


def _compare_by_hash() -> None:
    """Each case's log gets a digest, which takes the place of counting a site's parts."""
    op.execute("ALTER TABLE parts DROP COLUMN number")
    op.execute("ALTER TABLE sites DROP COLUMN parts_stored")
    op.add_column("parts", sa.Column("damaged", sa.Boolean(), nullable=False, server_default=sa.false()))
    for name, kind in (("computer", sa.Text()), ("earlier_computer", sa.Text()), ("shared_at", sa.Double())):
        op.add_column("sites", sa.Column(name, kind))
    op.create_table(
        "credentials",
        sa.Column("site_id", sa.String(16), sa.ForeignKey("sites.id"), primary_key=True),
        sa.Column("sha256", sa.String(64), primary_key=True),
    )
    op.execute(
        "INSERT INTO credentials SELECT id, credential_sha256 FROM sites WHERE credential_sha256 IS NOT NULL"
    )
    case_logs = op.create_table(
        "case_logs",
        sa.Column("case_id", sa.String(16), sa.ForeignKey("cases.id"), primary_key=True),
        sa.Column("site_id", sa.String(16), sa.ForeignKey("sites.id"), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("has_losses", sa.Boolean(), nullable=False, index=True),
    )
    op.create_index("ix_case_logs_site", "case_logs", ["site_id", "case_id", "digest"])
    logged = "SELECT case_id, site_id, id FROM events WHERE case_id IS NOT NULL AND kind != 'accessed' ORDER BY seq"
    logs: dict[str, dict] = {}
    for case_id, site_id, event_id in op.get_bind().execute(
        sa.text(logged).execution_options(yield_per=10_000)
    ):
        log = logs.setdefault(case_id, {"case_id": case_id, "site_id": site_id, "length": 0, "digest": 0})
        term = int.from_bytes(hashlib.sha256(f"{log['length']}/{event_id}".encode()).digest()[:5])
        log.update(length=log["length"] + 1, digest=(log["digest"] + term) % 2**40, has_losses=False)
    op.bulk_insert(case_logs, list(logs.values()))


def _track_copies() -> None:
    """Of what a PACS already holds only the UIDs are known. All of a corrected case's are suspect."""
    copies = op.create_table(
        "copies",
        sa.Column("case_id", sa.String(length=16), nullable=False),
        sa.Column("medium", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("instance_uid", sa.String(length=64), nullable=False),
        sa.Column("record", sa.Text(), nullable=True),
        sa.Column("outdated", sa.Boolean(), nullable=False),
        sa.Column("rejected", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"]),
        sa.PrimaryKeyConstraint("case_id", "medium", "place", "instance_uid"),
    )
    op.create_index("ix_copies_outdated", "copies", ["outdated"])
    op.execute(
        "INSERT INTO copies (case_id, medium, place, instance_uid, outdated, rejected) "
        "SELECT case_id, 'pacs', pacs, instance_uid, FALSE, FALSE FROM deliveries"
    )
    changes = sa.table("events", sa.column("case_id"), sa.column("kind"))
    changed = sa.select(changes.c.case_id).where(changes.c.kind.in_(["corrected", "relabelled", "withdrawn"]))
    op.execute(copies.update().where(copies.c.case_id.in_(changed)).values(outdated=True))
    op.create_table(
        "id_prefixes",
        sa.Column("pacs", sa.Text(), nullable=False),
        sa.Column("site_id", sa.String(length=16), nullable=False),
        sa.Column("prefix", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["site_id"], ["sites.id"]),
        sa.PrimaryKeyConstraint("pacs", "site_id"),
    )
    op.create_table(
        "held_sends",
        sa.Column("case_id", sa.String(length=16), nullable=False),
        sa.Column("pacs", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("cleared_for", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"]),
        sa.PrimaryKeyConstraint("case_id", "pacs"),
    )

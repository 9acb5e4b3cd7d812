"""What release 0.2 changes in the spoke's tables."""

import hashlib
import json
import re
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _make_room_for_readable()
    _index_words_and_mark_follow_ups()
    _file_cases_by_key()
    _compare_by_hash()
    _serve_units()


def _make_room_for_readable() -> None:
    """Tier 6 is now for what release waits for. Images queued unmeasured need all their layers, from tier 7."""
    op.execute(
        sa.text(
            "UPDATE parts SET tier = CASE tier WHEN 5 THEN 7 WHEN 6 THEN 5 WHEN 7 THEN 6 ELSE tier + 1 END"
            " WHERE tier >= 5"
        )
    )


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


def _index_words_and_mark_follow_ups() -> None:
    """Follow-up items come from a case's events, so the spoke derives them on opening, for each marked case."""
    op.add_column("cases", sa.Column("words", sa.Text(), nullable=False, server_default=""))
    op.create_index("ix_cases_words", "cases", ["words"])
    connection, indexed = op.get_bind(), []
    for case in map(json.loads, connection.scalars(sa.text("SELECT record FROM cases"))):
        patient = case["details"]["patient"]
        bare_id = re.sub(r"(?<!\d)0+(?=\d)", "", "".join(_words(patient["id"])))
        words = "".join(f" {word}" for word in _words(f"{patient['id']} {patient['name']}"))
        indexed.append({"id": case["id"], "words": f"{words} #{bare_id}#"})
        if any(verdict["decision"]["answer"] != "no_further" for verdict in case["verdicts"]):
            connection.execute(sa.text("INSERT INTO notes VALUES ('stale case ' || :id, '')"), indexed[-1])
    if indexed:
        connection.execute(sa.text("UPDATE cases SET words = :words WHERE id = :id"), indexed)


def _words(text: str) -> list[str]:
    bare = re.sub("[\u0300-\u036f'\u2019]", "", unicodedata.normalize("NFKD", text.casefold()))
    return re.findall(r"[^\W_]+", bare)


def _compare_by_hash() -> None:
    """Each case gets the site that it was made for and a digest of its log, and each original a form."""
    for name in ("site", "site_name"):
        op.add_column("cases", sa.Column(name, sa.Text()))
    for name in ("log_length", "log_digest"):
        op.add_column("cases", sa.Column(name, sa.Integer(), nullable=False, server_default="0"))
    op.create_index("ix_cases_site", "cases", ["site", "id", "log_digest", "log_length"])
    op.add_column("films", sa.Column("packed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index("ix_films_packed", "films", ["packed"])
    enrolled = "(SELECT json_extract(record, '$.{}') FROM notes WHERE name = 'Membership')".format
    op.execute(f"UPDATE cases SET site = coalesce(json_extract(logged, '$.site'), {enrolled('site')})")
    op.execute(
        f"UPDATE cases SET site_name = iif(site = {enrolled('site')}, {enrolled('name')}, 'another site')"
    )
    # Enrolling elsewhere marked finished cases' parts with 0, and queued the rest for the new site.
    op.execute("UPDATE parts SET hub_number = 1 WHERE hub_number = 0 AND refusal IS NULL")
    op.execute(
        "UPDATE parts SET hub_number = -1 WHERE hub_number IS NULL"
        f" AND case_id IN (SELECT id FROM cases WHERE site != {enrolled('site')})"
    )
    connection = op.get_bind()
    logs: dict[str, dict] = {}
    for case_id, event_id in connection.execute(sa.text("SELECT case_id, id FROM events ORDER BY number")):
        log = logs.setdefault(case_id, {"id": case_id, "length": 0, "digest": 0})
        term = int.from_bytes(hashlib.sha256(f"{log['length']}/{event_id}".encode()).digest()[:5])
        log.update(length=log["length"] + 1, digest=(log["digest"] + term) % 2**40)
    for log in logs.values():
        connection.execute(
            sa.text("UPDATE cases SET log_length = :length, log_digest = :digest WHERE id = :id"), log
        )


def _serve_units() -> None:
    op.create_table(
        "companions",
        sa.Column("sop_instance_uid", sa.Text(), primary_key=True),
        sa.Column("study_uid", sa.Text(), nullable=False, index=True),
        sa.Column("added_at", sa.Double(), nullable=False),
        sa.Column("waiting", sa.Text()),
        sa.Column("queued_in", sa.String(length=16), index=True),
    )
    op.create_table(
        "commitments",
        sa.Column("transaction_uid", sa.Text(), primary_key=True),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
    )

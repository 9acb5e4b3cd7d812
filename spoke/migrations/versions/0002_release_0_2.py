"""What release 0.2 changes in the spoke's tables."""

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

"""Each reader's call on a case, and search words without accents. Both are made from the stored cases."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    calls = op.create_table(
        "calls",
        sa.Column("case_id", sa.String(length=16), nullable=False),
        sa.Column("reader", sa.Text(), nullable=False),
        sa.Column("recall", sa.Boolean(), nullable=True),
        sa.Column("more_views", sa.Boolean(), nullable=False),
        sa.Column("default_window", sa.Boolean(), nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=False),
        sa.Column("accession", sa.Text(), nullable=False),
        sa.Column("exam_date", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"]),
        sa.PrimaryKeyConstraint("case_id", "reader"),
    )
    connection = op.get_bind()
    records = sa.text("SELECT record FROM case_records").execution_options(yield_per=1000)
    reindex = sa.text("UPDATE cases SET words = :words WHERE id = :id")
    for case in map(json.loads, connection.scalars(records)):
        connection.execute(reindex, {"id": case["id"], "words": _words(case["details"]["patient"])})
        for row in _calls(case):
            connection.execute(calls.insert(), row)


def _words(patient: dict[str, Any]) -> str:
    text = unicodedata.normalize("NFKD", f"{patient['id']} {patient['name']}".casefold())
    return "".join(f" {word}" for word in re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f'\u2019]", "", text)))


def _calls(case: dict[str, Any]) -> Iterator[dict[str, Any]]:
    amended = {verdict["decision"].get("amends") for verdict in case["verdicts"]}
    standing = [each for each in case["verdicts"] if not (each["voided"] or each["id"] in amended)]
    for reader in dict.fromkeys(verdict["reader"] for verdict in standing):
        said = [verdict["decision"] for verdict in standing if verdict["reader"] == reader]
        more_views = any(each["procedures"]["views"] or each["procedures"]["more_views"] for each in said)
        recall = more_views or any(
            each["answer"] == "work_up" or each["procedures"]["ultrasound"] for each in said
        )
        is_judged = recall or any(each["answer"] == "no_further" for each in said)
        yield {
            "case_id": case["id"],
            "reader": reader,
            "recall": recall if is_judged else None,
            "more_views": more_views,
            "default_window": all(each.get("default_window", True) for each in said),
            "patient_id": case["details"]["patient"]["id"],
            "accession": case["details"]["accession"],
            "exam_date": case["details"]["exam_date"],
        }

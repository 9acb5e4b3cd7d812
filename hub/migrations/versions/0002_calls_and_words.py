"""Each reader's call on a case, and search words without accents. Both are made from the stored cases."""

import sqlalchemy as sa
from alembic import op

from hub.log import indexed_words
from hub.practice import calls_on
from shared.cases import Case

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
    for case in map(Case.model_validate_json, connection.scalars(records)):
        connection.execute(reindex, {"id": case.id, "words": indexed_words(case.details.patient)})
        for row in calls_on(case):
            connection.execute(calls.insert(), row)

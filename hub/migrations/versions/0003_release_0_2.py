"""What release 0.2 changes in the hub's tables."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _time_readable()


def _time_readable() -> None:
    """Images that were compressed without being measured became readable when they were complete."""
    op.add_column("cycles", sa.Column("readable_s", sa.Double(), nullable=True))
    op.execute("UPDATE cycles SET readable_s = complete_s")

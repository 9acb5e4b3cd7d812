"""What release 0.2 changes in the spoke's tables."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _make_room_for_readable()


def _make_room_for_readable() -> None:
    """Tier 5 is now for what release waits for. Images queued unmeasured need all their layers, from tier 7."""
    op.execute(sa.text("UPDATE parts SET tier = CASE WHEN tier = 7 THEN 5 ELSE tier + 1 END WHERE tier >= 5"))

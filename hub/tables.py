"""The hub's tables. A change here needs a migration. Times are seconds since 1970; records are JSON."""

import sqlalchemy as sa

metadata = sa.MetaData()
_Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")

sites = sa.Table(
    "sites",
    metadata,
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("name_key", sa.Text, nullable=False, unique=True),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("policy", sa.Text, nullable=False),
    sa.Column("code_sha256", sa.String(64), unique=True),
    sa.Column("code_expires_at", sa.Double, nullable=False),
    sa.Column("credential_sha256", sa.String(64), unique=True),
    sa.Column("parts_stored", sa.BigInteger, nullable=False),
    sa.Column("link_id", sa.String(16)),
    sa.Column("last_contact", sa.Double),
    sa.Column("status", sa.Text),
)

users = sa.Table(
    "users",
    metadata,
    sa.Column("name_key", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("password_hash", sa.Text, nullable=False),
    sa.Column("disabled", sa.Boolean, nullable=False),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("token_sha256", sa.String(64), primary_key=True),
    sa.Column("user_key", sa.ForeignKey("users.name_key"), nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("last_seen", sa.Double, nullable=False),
)

failed_sign_ins = sa.Table(
    "failed_sign_ins",
    metadata,
    sa.Column("name_sha256", sa.String(64), nullable=False, index=True),
    sa.Column("at", sa.Double, nullable=False, index=True),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("seq", _Serial, primary_key=True, autoincrement=False),
    sa.Column("id", sa.String(16), nullable=False, unique=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("site_id", sa.String(16)),
    sa.Column("case_id", sa.String(16)),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("record", sa.Text, nullable=False),
    sa.Index("ix_events_site", "site_id", "seq"),
    sa.Index("ix_events_case", "case_id", "seq"),
)

# The next two hold nothing that the log does not: they are each case as its events have made it.
cases = sa.Table(
    "cases",
    metadata,
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("site_id", sa.ForeignKey("sites.id"), nullable=False),
    sa.Column("patient_key", sa.Text, nullable=False),
    sa.Column("words", sa.Text, nullable=False),
    sa.Column("opened_at", sa.Double, nullable=False),
    sa.Column("urgency", sa.Integer, nullable=False),
    sa.Column("reader", sa.Text, index=True),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Index("ix_cases_patient", "site_id", "patient_key"),
    sa.Index("ix_cases_worklist", "urgency", "opened_at", "site_id", "words"),
)

case_records = sa.Table(
    "case_records",
    metadata,
    sa.Column("id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("record", sa.Text, nullable=False),
)

parts = sa.Table(
    "parts",
    metadata,
    sa.Column("site_id", sa.ForeignKey("sites.id"), primary_key=True),
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False),
    sa.Column("picture_id", sa.String(16)),
    sa.Column("layer", sa.Integer),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("sha256", sa.String(64), nullable=False),
    sa.UniqueConstraint("case_id", "picture_id", "layer"),
)

fragments = sa.Table(
    "fragments",
    metadata,
    sa.Column("id", _Serial, primary_key=True),
    sa.Column("site_id", sa.ForeignKey("sites.id"), nullable=False),
    sa.Column("part_id", sa.String(16), nullable=False),
    sa.Column("start", sa.BigInteger, nullable=False),
    sa.Column("stop", sa.BigInteger, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
    sa.Index("ix_fragments_part", "site_id", "part_id", "start", "stop"),
)

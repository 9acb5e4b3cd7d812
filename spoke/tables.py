"""The spoke's tables. A change here needs a migration. Times are seconds since 1970; records are JSON."""

import sqlalchemy as sa

metadata = sa.MetaData()

notes = sa.Table(
    "notes",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("record", sa.Text, nullable=False),
)

cases = sa.Table(
    "cases",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(16), nullable=False, unique=True),
    sa.Column("patient_key", sa.Text, nullable=False, index=True),
    sa.Column("words", sa.Text, nullable=False, server_default="", index=True),  # what a search looks through
    sa.Column("opened_at", sa.Double, nullable=False, index=True),
    sa.Column("waiting", sa.Boolean, nullable=False),
    # Open, or with something asked of the clinic or said to it that it has not dealt with.
    sa.Column("unsettled", sa.Boolean, nullable=False, index=True),
    sa.Column("with_cad", sa.Boolean, nullable=False),
    # When a view last joined it with nobody at the station, until it finishes by itself.
    sa.Column("unattended_at", sa.Double, index=True),
    # The site that it was made for, once this computer has enrolled. It goes to no other.
    sa.Column("site", sa.Text),
    sa.Column("site_name", sa.Text),
    # Of its rows in `events`.
    sa.Column("log_length", sa.Integer, nullable=False, server_default="0"),
    sa.Column("log_digest", sa.Integer, nullable=False, server_default="0"),
    sa.Index("ix_cases_site", "site", "id", "log_digest", "log_length"),
    # The case as the hub's events have made it, if any have come.
    sa.Column("logged", sa.Text),
    # The same with the facts that the hub has yet to log laid on top.
    sa.Column("record", sa.Text, nullable=False),
)

# What admission finds a case by: see `shared.cases.admission.search_keys`.
case_keys = sa.Table(
    "case_keys",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(16), nullable=False, unique=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False, index=True),
    sa.Column("record", sa.Text, nullable=False),
)

films = sa.Table(
    "films",
    metadata,
    sa.Column("image_id", sa.String(16), primary_key=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False, index=True),
    sa.Column("pixels_sha256", sa.String(64), nullable=False, index=True),
    sa.Column("header_sha256", sa.String(64)),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("added_at", sa.Double, nullable=False),
    sa.Column("original", sa.Text, nullable=False, index=True),
    sa.Column("packed", sa.Boolean, nullable=False, server_default=sa.false(), index=True),
)

parts = sa.Table(
    "parts",
    metadata,
    sa.Column("seq", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(16), nullable=False, unique=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False),
    sa.Column("picture_id", sa.String(16), index=True),
    sa.Column("can_wait", sa.Boolean, nullable=False),
    sa.Column("tier", sa.Integer, nullable=False),
    sa.Column("case_number", sa.Integer, nullable=False),
    sa.Column("step", sa.Integer, nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("record", sa.Text, nullable=False),
    sa.Column("queued_at", sa.Double, nullable=False),
    # Until the hub's log has sent the part back: the id of its last fact's event, or a confirmed layer's own.
    sa.Column("awaited_event", sa.String(16), index=True),
    # Null while it is to be sent. Then above 0 if the hub has it, 0 if refused, and -1 if it is another site's.
    sa.Column("hub_number", sa.Integer),
    sa.Column("refusal", sa.Text),
    sa.Index("ix_parts_order", "hub_number", "can_wait", "tier", "case_number", "step", "seq"),
    sa.Index("ix_parts_case", "case_id", "awaited_event"),
)

bodies = sa.Table(
    "bodies",
    metadata,
    sa.Column("part_id", sa.ForeignKey("parts.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("task", sa.Text, nullable=False),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False, index=True),
    sa.Column("subject", sa.String(16), nullable=False),
    sa.Column("queued_at", sa.Double, nullable=False),
    sa.Column("failure", sa.Text),
)

tray = sa.Table(
    "tray",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(16), nullable=False, unique=True),
    sa.Column("pixels_sha256", sa.String(64), nullable=False),
    sa.Column("header_sha256", sa.String(64)),
    sa.Column("record", sa.Text, nullable=False),
)

# What a folder or a DICOM caller offered that could not be used, until the technologist has read it.
notices = sa.Table(
    "notices",
    metadata,
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
)

taken_files = sa.Table(
    "taken_files",
    metadata,
    # Of a watched file's path, size and time of change.
    sa.Column("sha256", sa.String(64), primary_key=True),
)

# A unit's own reports and presentation states.
companions = sa.Table(
    "companions",
    metadata,
    sa.Column("sop_instance_uid", sa.Text, primary_key=True),
    sa.Column("study_uid", sa.Text, nullable=False, index=True),
    sa.Column("added_at", sa.Double, nullable=False),
    # One of these two: the object itself while its images are in no case, and then the case that it is queued in.
    sa.Column("waiting", sa.Text),
    sa.Column("queued_in", sa.String(16), index=True),
)

# A unit's requests for storage commitment, until each is answered.
commitments = sa.Table(
    "commitments",
    metadata,
    sa.Column("transaction_uid", sa.Text, primary_key=True),
    sa.Column("asked_at", sa.Double, nullable=False),
    sa.Column("record", sa.Text, nullable=False),
)

technologists = sa.Table(
    "technologists",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("pin_hash", sa.Text, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("failed_at", sa.Double, nullable=False),
)

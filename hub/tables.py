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
    sa.Column("link_id", sa.String(16)),
    sa.Column("last_contact", sa.Double),
    sa.Column("status", sa.Text),
    # The last two computers to use the credential, and when one of them last came back after the other.
    sa.Column("computer", sa.Text),
    sa.Column("earlier_computer", sa.Text),
    sa.Column("shared_at", sa.Double),
    sa.Column(
        "issuer", sa.Text
    ),  # of its patients' ids, once it is renamed: the name that its first cases had
)

# Every credential that a site has had, since a bundle may outlive the computer that wrote it.
credentials = sa.Table(
    "credentials",
    metadata,
    sa.Column("site_id", sa.ForeignKey("sites.id"), primary_key=True),
    sa.Column("sha256", sa.String(64), primary_key=True),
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
    sa.Column("address", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False, index=True),
)

form_outcomes = sa.Table(
    "form_outcomes",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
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
    sa.Index("ix_events_case", "case_id", "kind"),  # with both, it is chosen over the next two
    sa.Index("ix_events_kind", "kind", "seq"),
    sa.Index("ix_events_actor", "actor", "seq"),
    sa.Index("ix_events_at", "at"),
)

# The next six hold nothing that the log does not: they are each case as its events have made it.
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
    sa.Column("unread", sa.Integer, nullable=False, server_default="0", index=True),  # 0 once it is over
    sa.Index("ix_cases_patient", "site_id", "patient_key"),
    sa.Index("ix_cases_worklist", "urgency", "opened_at", "site_id", "words"),
)

case_records = sa.Table(
    "case_records",
    metadata,
    sa.Column("id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("record", sa.Text, nullable=False),
)

# What admission finds a case by: see `shared.cases.admission.search_keys`.
case_keys = sa.Table(
    "case_keys",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
)

cycles = sa.Table(
    "cycles",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False),  # the event that opened it
    sa.Column("seq", sa.BigInteger, nullable=False, index=True),  # the last event that changed it
    sa.Column("site_id", sa.ForeignKey("sites.id"), nullable=False),
    sa.Column("opened_at", sa.Double, nullable=False, index=True),
    sa.Column("waiting", sa.Boolean, nullable=False),
    sa.Column("withdrawn", sa.Boolean, nullable=False),
    sa.Column("entry_s", sa.Double, nullable=False),
    sa.Column("queued_s", sa.Double, nullable=False),
    sa.Column("first_look_s", sa.Double),
    sa.Column("preview_s", sa.Double),
    sa.Column("readable_s", sa.Double),
    sa.Column("complete_s", sa.Double),
    sa.Column("opened_s", sa.Double),
    sa.Column("decision_s", sa.Double),
    sa.Column("seen_s", sa.Double),
    sa.Column("size_bytes", sa.BigInteger, nullable=False),
    sa.Column("ratio", sa.Double),
    sa.Column("least_psnr_db", sa.Double),
    sa.Column("retries", sa.Integer, nullable=False),
    sa.Index("ix_cycles_on_their_way", "site_id", "complete_s"),
)

calls = sa.Table(
    "calls",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("reader", sa.Text, primary_key=True),
    sa.Column("recall", sa.Boolean),  # null if the reader only asked for retakes, or could not judge
    sa.Column("more_views", sa.Boolean, nullable=False),
    sa.Column("default_window", sa.Boolean, nullable=False),
    sa.Column("patient_id", sa.Text, nullable=False),
    sa.Column("accession", sa.Text, nullable=False),
    sa.Column("exam_date", sa.Text, nullable=False),
)

# One row for each `FollowUpItem`. Days are written year-month-day.
follow_ups = sa.Table(
    "follow_ups",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("site_id", sa.ForeignKey("sites.id"), nullable=False),
    sa.Column("patient_id", sa.Text, nullable=False),
    sa.Column("opened_at", sa.Double, nullable=False),  # the case's
    sa.Column("withdrawn", sa.Boolean, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("view", sa.Text),
    sa.Column("asked_at", sa.Double, nullable=False),
    sa.Column("due", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("voided", sa.Boolean, nullable=False),
    sa.Column("call_back", sa.Boolean, nullable=False),
    sa.Column("needs_review", sa.Boolean, nullable=False),
    sa.Column("listed", sa.Boolean, nullable=False, index=True),
    sa.Column("outcome", sa.Text),
    sa.Column("ended_at", sa.Double),
    sa.Column("done_on", sa.Text),  # where the ending names a day
)

# One row for each case, whether or not its final result has come.
results = sa.Table(
    "results",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("site_id", sa.ForeignKey("sites.id"), nullable=False),
    sa.Column("patient_id", sa.Text, nullable=False),
    sa.Column("accession_key", sa.Text, nullable=False, index=True),
    sa.Column("exam_date", sa.Text, nullable=False, index=True),
    sa.Column("state", sa.Integer, nullable=False),
    sa.Column("category", sa.Text),
    sa.Index("ix_results_awaited", "site_id", "state", "exam_date"),
)

# The length and digest of each case's log, as its site's spoke should have it. These too follow from the log.
case_logs = sa.Table(
    "case_logs",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("site_id", sa.ForeignKey("sites.id"), nullable=False),
    sa.Column("length", sa.Integer, nullable=False),
    sa.Column("digest", sa.BigInteger, nullable=False),
    sa.Column("has_losses", sa.Boolean, nullable=False, index=True),
    sa.Index("ix_case_logs_site", "site_id", "case_id", "digest"),
)

parts = sa.Table(
    "parts",
    metadata,
    sa.Column("site_id", sa.ForeignKey("sites.id"), primary_key=True),
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False),
    sa.Column("picture_id", sa.String(16)),
    sa.Column("layer", sa.Integer),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("sha256", sa.String(64), nullable=False),
    sa.Column("damaged", sa.Boolean, nullable=False, server_default=sa.false()),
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

errands = sa.Table(
    "errands",
    metadata,
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("lane", sa.Text, nullable=False),
    sa.Column("case_id", sa.ForeignKey("cases.id"), index=True),
    sa.Column("words", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("record", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("ordered_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Column("held_until", sa.Double, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("note", sa.Text, nullable=False),
    sa.Index("ix_errands_state", "state", "ordered_at"),
)

# The objects that each PACS has accepted.
deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("pacs", sa.Text, primary_key=True),
    sa.Column("instance_uid", sa.String(64), primary_key=True, index=True),
    sa.Column("commitment", sa.Integer),  # the PACS's report: 0 if it has taken charge, else why not
)

# A device's reports and presentation states that have come before their images.
waiting_companions = sa.Table(
    "waiting_companions",
    metadata,
    sa.Column("site_id", sa.ForeignKey("sites.id"), primary_key=True),
    sa.Column("study_uid", sa.Text, primary_key=True),
    sa.Column("sop_instance_uid", sa.Text, primary_key=True),
    sa.Column("added_at", sa.Double, nullable=False),
    sa.Column("record", sa.Text, nullable=False),
)

# Each object that has left the hub, or may have: see `hub.cases.copies`.
copies = sa.Table(
    "copies",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("medium", sa.Text, primary_key=True),
    sa.Column("place", sa.Text, primary_key=True),
    sa.Column("instance_uid", sa.String(64), primary_key=True),
    sa.Column("record", sa.Text),
    sa.Column("outdated", sa.Boolean, nullable=False, index=True),
    sa.Column("rejected", sa.Boolean, nullable=False),
)

id_prefixes = sa.Table(
    "id_prefixes",
    metadata,
    sa.Column("pacs", sa.Text, primary_key=True),
    sa.Column("site_id", sa.ForeignKey("sites.id"), primary_key=True),
    sa.Column("prefix", sa.Text, nullable=False),
)

held_sends = sa.Table(
    "held_sends",
    metadata,
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("pacs", sa.Text, primary_key=True),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("cleared_for", sa.Text),  # the patient for whom an admin has lifted the hold
)

# What all hubs on one database share besides: their keys, and how far each rule has read the log.
notes = sa.Table(
    "notes",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("record", sa.Text, nullable=False),
    sa.Column("lesions", sa.Text, nullable=False),
)

study_cues = sa.Table(
    "study_cues",
    metadata,
    sa.Column("study_id", sa.ForeignKey("studies.id"), primary_key=True),
    sa.Column("mode", sa.Text, primary_key=True),
    sa.Column("case_id", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("record", sa.Text, nullable=False),
)

# One reader with one case in one mode. `place` is its position in that reader's order.
study_readings = sa.Table(
    "study_readings",
    metadata,
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("study_id", sa.ForeignKey("studies.id"), nullable=False, index=True),
    sa.Column("reader", sa.Text, nullable=False),
    sa.Column("place", sa.Integer, nullable=False),
    sa.Column("case_id", sa.ForeignKey("cases.id"), nullable=False),
    sa.Column("mode", sa.Text, nullable=False),
    sa.Column("opened_at", sa.Double),
    sa.Column("rated_at", sa.Double),
    sa.Column("rating", sa.Text),
    sa.UniqueConstraint("reader", "study_id", "place"),
)

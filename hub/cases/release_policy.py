"""Carrying a site's choice of the stage that release needs into its cases, where every end can read it."""

import sqlalchemy as sa

from hub.tables import sites
from shared.cases.case import Case
from shared.cases.events import ReleaseStageSet
from shared.wire.protocol import Policy

_POLICY = sa.select(sites.c.policy).where(sites.c.id == sa.bindparam("site"))


def overdue_change(connection: sa.Connection, case: Case) -> ReleaseStageSet | None:
    """Return the fact that brings the case in line with its site's policy, or None if it is in line."""
    stage = Policy.model_validate_json(connection.scalar(_POLICY, {"site": case.site})).release_at
    return None if stage is case.release_stage else ReleaseStageSet(stage=stage)

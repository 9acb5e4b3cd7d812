"""The parts of the hub that pages ask for, each as a FastAPI dependency."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends

from hub.access.accounts import Accounts
from hub.access.sites import Sites
from hub.admin.audit import AuditTrail
from hub.admin.outside import OutsideCopies
from hub.auth import TheHub
from hub.cases.cycle_stats import CycleStats
from hub.cases.final_results import FinalResults
from hub.cases.follow_up_lists import FollowUpLists
from hub.cases.listing import CaseListing
from hub.cases.recall_stats import RecallStats
from hub.cases.service import CaseService
from hub.centre import Hub
from hub.jobs import JobQueue
from hub.reader_study.studies import Studies
from hub.settings import HubSettings


def _part(pick: Callable[[Hub], object]) -> Any:
    async def dependency(hub: TheHub) -> object:
        return pick(hub)

    return Depends(dependency)


TheAccounts = Annotated[Accounts, _part(lambda hub: hub.accounts)]
TheCases = Annotated[CaseService, _part(lambda hub: hub.cases)]
TheCopies = Annotated[OutsideCopies, _part(lambda hub: OutsideCopies(hub.database))]
TheCycleStats = Annotated[CycleStats, _part(lambda hub: hub.cycle_stats)]
TheFollowUps = Annotated[FollowUpLists, _part(lambda hub: hub.follow_ups)]
TheJobs = Annotated[JobQueue, _part(lambda hub: hub.jobs)]
TheListing = Annotated[CaseListing, _part(lambda hub: CaseListing(hub.database))]
TheRecalls = Annotated[RecallStats, _part(lambda hub: RecallStats(hub.database))]
TheResults = Annotated[FinalResults, _part(lambda hub: hub.results)]
TheSettings = Annotated[HubSettings, _part(lambda hub: hub.settings)]
TheSites = Annotated[Sites, _part(lambda hub: hub.sites)]
TheStudies = Annotated[Studies, _part(lambda hub: hub.studies)]
TheTrail = Annotated[AuditTrail, _part(lambda hub: AuditTrail(hub.database))]

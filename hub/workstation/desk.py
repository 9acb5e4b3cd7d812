"""A signed-in reader's work. The windows only show this object and call it, and so can a script."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial

from hub.workstation.answering import Answering
from hub.workstation.display import film
from hub.workstation.display.hanging import USUAL_ORDER, StepKind
from hub.workstation.display.pixel_cache import PixelCache
from hub.workstation.display.pixels import DecodePlan, Pixels, level_for_zoom
from hub.workstation.display.sheets import Sheet, sheets_of
from hub.workstation.display.viewer import MonitorLayout, Pane
from hub.workstation.drafts import CaseDraft
from hub.workstation.marking import Marking, with_queued
from hub.workstation.reading import Reading
from hub.workstation.study_session import StudySession, refuse_in_study
from hub.workstation.sync.case_cache import CachedCase, CaseCache
from hub.workstation.sync.client import HubClient
from hub.workstation.sync.connection import HubConnection, Outgoing
from hub.workstation.worklist import Scope, Worklist, WorklistFilter
from shared.cases import rules
from shared.cases.case import Case, Summary
from shared.cases.events import (
    SIGNED,
    Claimed,
    Corrected,
    Decision,
    Event,
    FindingDrawn,
    FindingRemoved,
    HandedOver,
    Message,
    Origin,
    PriorOpened,
    ReaderPayload,
    Receipt,
    Unclaimed,
)
from shared.cases.patients import search_words
from shared.errors import RefusedError, UnreachableError
from shared.imaging.geometry import Point
from shared.imaging.pictures import Stage
from shared.wire.api import Action, Destinations, Search, Update
from shared.wire.reader_study import StudyProgress

_EARLIER_CASES = 10  # twenty years of screening
_MOST_DRAFTS = 500
_NOUNS = {Message: "message", Decision: "decision", FindingDrawn: "finding"}


class Desk:
    """A signed-in reader: the worklist, the open case, and the line to the hub."""

    def __init__(
        self,
        client: HubClient,
        reader: str,
        wake: Callable[[], object] = lambda: None,
        cad_at_once: bool = False,
        drafts: dict[str, CaseDraft] | None = None,
    ) -> None:
        """`wake` is called from other threads when `pump` has something to do. `drafts` are from before a lock."""
        self.client, self.reader, self.cad_at_once = client, reader, cad_at_once
        self.wall, self.worklist = MonitorLayout(), Worklist(reader)
        self.step_order: Sequence[StepKind] = USUAL_ORDER
        self.case_id: str | None = None
        self._reading: Reading | None = None
        self.answering: Answering | None = None
        """None unless a clinic's case is on the monitors."""
        self.notice = ""
        """What went wrong last."""
        self.magnifying = False
        self.destinations = Destinations()
        self._drafts = {} if drafts is None else drafts
        self._earlier: list[str] = []
        self._earlier_is_due = self._earlier_failed = False
        self._follow_ups_are_due = True
        self._pending: dict[str, tuple[Outgoing, datetime]] = {}
        self._claimed: tuple[str, int] | None = None
        self._priors_opened: set[str] = set()
        self._shown: dict[str, bool] = {}
        """The cases shown since this one was opened. False where the audit trail could not be told."""
        self.line = HubConnection(client, self._take, self._refused, wake)
        self._cache = CaseCache(client, self.line, self._case_arrived)
        self.study = StudySession(client, self.line, reader, lambda: self.wall)
        self.pixel_cache = PixelCache(self._picture, self.line.post)

    @property
    def reading(self) -> Reading | None:
        """What is on the monitors: the open case, once it has been fetched, or a study's."""
        return self.study.reading or self._reading

    def pump(self, wait_s: float = 0) -> None:
        """Take in what has come, and fetch what the reader's place now calls for."""
        self.line.pump(wait_s)
        self._fetch_cases()
        self._keep_claim()
        self.study.look_for_offers()
        self._fetch_pictures()

    def close(self, drain_s: float = 0) -> list[Outgoing]:
        """Forget every patient. Returns what the reader wrote that has not reached the hub."""
        self.line.stop(drain_s)
        self.pixel_cache.close(5 * drain_s)
        self._cache.keep_only([])
        self.study.leave()
        self._reading, self.answering, self.worklist = None, None, Worklist(self.reader)
        return self.unsent

    # Moving about

    def open(self, case_id: str | None) -> None:
        self.study.leave()
        if case_id == self.case_id:
            return
        if self.reading and (self.reading.case.reader == self.reader or self.is_pending(Claimed)):
            self.act(Unclaimed())
        self.case_id, self._reading, self.answering, self.notice = case_id, None, None, ""
        self._shown.clear()
        self._earlier, self._earlier_is_due, self._claimed = [], True, None
        self._update_reading()
        self._fetch_cases()

    def begin_study(self, offer: StudyProgress) -> None:
        """No case is open in a study, so there is none to claim, write to or decide on."""
        self.open(None)
        self.study.begin(offer)

    @property
    def why_not_open(self) -> str:
        return self._cache.failures.get(self.case_id or "", "")

    def open_neighbour(self, by: int) -> None:
        if self.study.offer:
            raise RefusedError("A study has its own order. Use the button for the next case.")
        if (case_id := self.worklist.neighbour(self.case_id, by)) is None:
            raise RefusedError("There is no other case to read.")
        self.open(case_id)

    def search(self, wanted: WorklistFilter) -> None:
        self.worklist.filter = wanted
        if wanted.scope is Scope.ALL:  # closed cases are not held here
            text = " ".join(search_words(wanted.text))[:200]
            call = partial(self.client.worklist, Search(text=text, site=wanted.site, closed=True, limit=1000))
            self.line.ask(call, lambda found: self.worklist.add(found.cases), self._note)
        elif wanted.scope is Scope.NO_RESULT:
            self.line.ask(self.client.overdue_results, self.worklist.add_unreported, self._note)

    def set_step_order(self, order: Sequence[StepKind]) -> None:
        self.step_order = order
        if self._reading:
            self._reading.viewer.order = order
            self._update_reading()

    def set_wall(self, wall: MonitorLayout) -> None:
        self.wall = wall
        if self.reading:
            self.reading.viewer.wall = wall

    def panes(self) -> list[Pane]:
        return self.reading.panes() if self.reading else []

    # Acting

    def act(self, fact: ReaderPayload, case_id: str | None = None) -> None:
        """Queue something for a case, the open one by default, if the rules allow it. It waits out an outage."""
        if self.study.offer:
            refuse_in_study()
        if (cached := self._cache.held.get(case_id or self.case_id or "")) is None:
            raise RefusedError("Open a case first.")
        if isinstance(fact, Decision | HandedOver):
            self._require_hub()
        if isinstance(fact, FindingDrawn | FindingRemoved) and self.answering and self.answering.is_theirs:
            raise RefusedError("A colleague has this case. Take it over to change its findings.")
        rules.check(self._marked(cached.case), fact, self.reader, now=self.worklist.now())
        self.queue(Outgoing(cached.case.id, Action(fact=fact)))

    def send_answer(self) -> None:
        """Send the answer that has been chosen, as a decision."""
        if self.answering is None:
            raise RefusedError("Open a case first.")
        if self.is_pending(Decision):
            raise RefusedError("The decision is on its way.")
        self._require_hub()
        self.act(self.answering.decision())

    def _require_hub(self) -> None:
        if not self.line.is_online:
            raise RefusedError(
                "The hub is out of reach, so the case may have changed. Decide once it is back."
            )

    def _marked(self, case: Case) -> Case:
        return with_queued(case, self.pending(case.id))

    def queue(self, outgoing: Outgoing) -> None:
        self._pending[outgoing.action.id] = outgoing, datetime.now(UTC)
        self.line.send(outgoing)

    def pending(self, case_id: str | None) -> list[ReaderPayload]:
        """What has been queued and has not come back in the hub's log."""
        return [each.action.fact for each, _ in self._pending.values() if each.case == case_id]

    def is_pending(self, kind: type) -> bool:
        return any(isinstance(fact, kind) for fact in self.pending(self.case_id))

    @property
    def unsent(self) -> list[Outgoing]:
        return [each for each in self.line.unsent.copy() if isinstance(each.action.fact, SIGNED)]

    @property
    def events(self) -> list[Event]:
        """The open case's, ending with those still queued."""
        if self._reading is None:
            return []
        queued = [
            Event(id=action.id, at=at, case=case, origin=Origin.READER, actor=self.reader, fact=action.fact)
            for (case, action), at in self._pending.values()
            if case == self.case_id
        ]
        return self._cache.held[self._reading.case.id].events + queued

    # Pictures

    def _picture(self, case_id: str, picture_id: str, size_bytes: int) -> bytes:
        if self.study.offer:
            return self.client.study_picture(case_id, picture_id)
        data = self.client.picture(case_id, picture_id, ahead=True)
        if len(data) < size_bytes:  # lost since the hub told of it: the rest must not pass for that stage
            raise RefusedError("The hub has lost part of this picture. Trying again…")
        return data

    def _find_nipple(self, sheet: Sheet) -> Point | None:
        pixels = self.pixel_cache.pixels(sheet)
        return film.find_nipple(sheet.image, pixels.levels) if sheet.image and pixels else None

    def _fetch_pictures(self) -> None:
        showing = [
            (pane.sheet, 0 if self.magnifying else level_for_zoom(pane.viewport.zoom))
            for pane in sorted(self.panes(), key=lambda pane: not pane.is_enlargement)
            if pane.sheet and pane.viewport
        ]
        own = list(self.reading.viewer.sheets.values()) if self.reading else []
        ahead = [sheet for case in self._cache.cases(self._neighbours()) for sheet in sheets_of(case)]
        latest = max((sheet.prior_date for sheet in own if sheet.prior_date), default=None)
        self.pixel_cache.want(
            showing,
            [sheet for sheet in own if sheet.is_current],
            [*(s for s in ahead if s.is_current), *(s for s in own if latest and s.prior_date == latest)],
            own,
        )
        if self._reading:
            for case_id in {self._reading.case.id, *(sheet.case.id for sheet, _ in showing)}:
                self._report_shown(case_id)
        for sheet, _ in showing:
            self._hurry(sheet)

    def _report_shown(self, case_id: str) -> None:
        """All else is fetched ahead. This one call tells the audit trail that the reader has opened the case."""
        if case_id not in self._shown:
            self._shown[case_id] = True
            self.line.ask(
                partial(self.client.case, case_id),
                lambda _: None,
                lambda _: self._shown.update({case_id: False}),
            )

    @property
    def is_fetched_ahead(self) -> bool:
        return all(case_id in self._cache.held for case_id in self._neighbours()) and self.pixel_cache.is_idle

    def is_in_step(self) -> bool:
        """Whether the hub has nothing newer of the open case. It asks, and waits for the answer."""
        try:
            return (
                self._reading is not None
                and self.client.case(self._reading.case.id).seq <= self._reading.case.seq
            )
        except UnreachableError:
            return False

    def is_sharp(self, pane: Pane, pixels: Pixels | None) -> bool:
        """Whether these pixels are all that the hub is known to hold for this pane."""
        if not (pane.sheet and pane.viewport and (plan := DecodePlan.of(pane.sheet)).received.layers):
            return True
        return bool(pixels and pixels.plan == plan and pixels.is_sharp_at(pane.viewport.zoom))

    def _hurry(self, sheet: Sheet) -> None:
        image = sheet.image
        if image and image.prior_date and image.id not in self._priors_opened:
            self._priors_opened.add(image.id)
            if not sheet.case.stage_of(image.id).reaches(Stage.COMPLETE):
                self.act(PriorOpened(image=image.id), sheet.case.id)

    # Following the hub

    def _take(self, update: Update) -> None:
        if not self.worklist.is_loaded:
            self.line.ask(self.client.destinations, partial(setattr, self, "destinations"), lambda _: None)
            for case in update.cases:  # claims left from a crash, or from a lock while offline
                if case.reader == self.reader and case.id != self.case_id:
                    self.queue(Outgoing(case.id, Action(fact=Unclaimed())))
        if self._follow_ups_are_due:  # those of closed cases are not in the first list
            self._follow_ups_are_due = False
            self.line.ask(
                self.client.follow_ups,
                self.worklist.add,
                lambda _: setattr(self, "_follow_ups_are_due", True),
            )
        self._shown = {case_id: True for case_id, is_told in self._shown.items() if is_told}
        self.worklist.take(update)
        self._cache.take(update.events)
        self._earlier_is_due |= self._earlier_failed
        arrived: dict[str, list[str]] = {}
        for event in update.events:
            self._pending.pop(event.id, None)
            if isinstance(event.fact, Message) and event.origin is Origin.CLINIC:
                arrived.setdefault(str(event.case), []).append(event.id)
            elif isinstance(event.fact, Corrected) and event.case == self.case_id:
                self._earlier, self._earlier_is_due = [], True  # the patient may be another woman now
        for case_id, event_ids in arrived.items():
            self.queue(Outgoing(case_id, Action(fact=Receipt(events=tuple(event_ids)))))
        if any(event.case in (self.case_id, *self._earlier) for event in update.events):
            self._update_reading()

    def _refused(self, outgoing: Outgoing, error: RefusedError) -> None:
        self._pending.pop(outgoing.action.id, None)
        if isinstance(fact := outgoing.action.fact, SIGNED):
            where = "" if outgoing.case == self.case_id else " for an earlier case"
            self._note(f"Your {_NOUNS.get(type(fact), 'request')}{where} was not sent. {error}")

    def _note(self, problem: str) -> None:
        self.notice = problem

    def _keep_claim(self) -> None:
        """The claim is taken whenever it is free: on opening, after an outage, or when a colleague leaves."""
        if self._reading is None or (case := self._reading.case).state.is_over:
            return
        if self.answering and self.answering.is_theirs:
            return
        if case.reader is None and self._claimed != (case.id, case.seq) and not self.is_pending(Claimed):
            self._claimed = case.id, case.seq  # if refused, not again until something has changed
            self.act(Claimed())

    def _neighbours(self) -> list[str]:
        found = (self.worklist.neighbour(self.case_id, by) for by in (1, -1) if not self.study.offer)
        return [case_id for case_id in dict.fromkeys(found) if case_id]

    def _fetch_cases(self) -> None:
        if not self.worklist.is_loaded:  # or events between the two answers would be missed
            return
        others = [*self._earlier, *self._neighbours()]
        self._cache.keep_only([self.case_id, *others])
        for case_id in [self.case_id] if self.case_id and not self.reading else others:
            self._cache.fetch(case_id)
        if self._reading and self._earlier_is_due:
            self._earlier_is_due = self._earlier_failed = False
            call, done = (
                partial(self.client.earlier, self._reading.case.id, ahead=True),
                partial(self._take_earlier, self._reading),
            )
            self.line.ask(call, done, lambda _: setattr(self, "_earlier_failed", True))

    def _take_earlier(self, reading: Reading, found: list[Summary]) -> None:
        if reading is self.reading:
            self._earlier = [each.id for each in found[:_EARLIER_CASES]]
            self._update_reading()

    def _case_arrived(self, cached: CachedCase) -> None:
        for event in cached.events:
            self._pending.pop(event.id, None)
        self._update_reading()

    def _update_reading(self) -> None:
        if self._reading:
            self._reading.update(self._cache.cases(self._earlier))
        elif cached := self._cache.held.get(self.case_id or ""):
            case = cached.case
            marking = Marking(
                partial(self._marked, case), partial(self.act, case_id=case.id), self._find_nipple
            )
            draft = self._draft_of(case.id)
            self._reading = Reading(
                case, self.reader, self.wall, marking, draft, self.cad_at_once, self.step_order
            )
            self.answering = Answering(self._reading, self.worklist.now)
            self.worklist.new.discard(case.id)
        if self.answering:
            self.answering.keep_in_step()

    def _draft_of(self, case_id: str) -> CaseDraft:
        """That of the case opened longest ago makes room."""
        self._drafts[case_id] = self._drafts.pop(case_id, CaseDraft())
        if len(self._drafts) > _MOST_DRAFTS:
            del self._drafts[next(iter(self._drafts))]
        return self._drafts[case_id]

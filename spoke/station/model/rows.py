"""How one case stands, in the words that the technologist sees. Nothing is called sent until the hub has it."""

import time
from dataclasses import dataclass
from datetime import UTC, date, datetime

from shared.cases import formatting
from shared.cases.case import Case
from shared.cases.conversation import format_holder
from shared.cases.events import Origin, Presence
from shared.cases.patients import Patient
from shared.cases.states import State
from shared.imaging.pictures import Stage
from spoke.clinic import Progress
from spoke.station.model.answer import Severity, guidance
from spoke.station.model.delivery import Outstanding
from spoke.store.state import LinkStatus

FORMER_PATIENT_TEXT = "No exam here: these films were another patient's"
_FEW_BYTES = 1000
_SLOW_S = 60
"""What has waited longer than this says since when, even on a line that is up."""
_NAMES = {
    "corrected": "correction",
    "relabelled": "new label",
    "withdrawn": "withdrawal",
    "opened": "exam",
    "message": "message",
    "presence": "whether she is here",
    "followed_up": "attempt",
    "follow_up_ended": "outcome",
    "follow_up_reopened": "outcome",
    "omitted": "missing views",
    "page": "report",
    "finished": "end of exam",
}
"""By the kind of event, gravest first. Other kinds are of no concern to the technologist."""


@dataclass(frozen=True)
class Row:
    """One case in the station's lists."""

    progress: Progress
    line: LinkStatus
    outstanding: Outstanding = Outstanding()  # noqa: RUF009 (it is immutable)
    seconds_to_release: float | None = None
    seconds_left: float | None = None
    """Both count the cases that are ahead of it on the line."""

    @property
    def case(self) -> Case:
        return self.progress.case

    @property
    def former_patients(self) -> list[Patient]:
        """The women under whose names its films went by mistake, less any to whom it was corrected back."""
        return [
            each for each in dict.fromkeys(self.case.former_patients) if each != self.case.details.patient
        ]

    @property
    def is_todays(self) -> bool:
        return self.case.opened_at.astimezone().date() >= date.today()

    @property
    def is_current(self) -> bool:
        """Whether it is of today, or something of it is on its way to or from the hub."""
        case = self.case
        return self.is_todays or case.state is State.OPEN or bool(self.unread) or not self.is_all_sent

    @property
    def is_waiting(self) -> bool:
        """Whether the patient is here, and is owed an answer."""
        case = self.case
        return case.state is State.OPEN and case.presence is Presence.WAITING and bool(case.images)

    @property
    def overdue(self) -> bool:
        waited_s = time.time() - self.case.opened_at.timestamp()
        return self.is_waiting and waited_s > 60 * self.line.hub.overdue_minutes

    @property
    def new_answers(self) -> list[str]:
        """The ids of the decision in force and of the last final result, if the technologist has not seen them."""
        case = self.case
        latest = [each.id for each in (case.verdict, *case.results[-1:]) if each]
        return [each for each in latest if each in case.unseen]

    @property
    def unread_ids(self) -> list[str]:
        """Of the messages, decisions and results that the technologist has not seen."""
        return [each for each, origin in self.case.unseen.items() if origin is not Origin.CLINIC]

    @property
    def unread(self) -> int:
        return len(self.unread_ids)

    @property
    def has_unread_messages(self) -> bool:
        """Or earlier decisions, which only the chat shows."""
        return self.unread > len(self.new_answers)

    @property
    def news(self) -> tuple[Severity, str]:
        """What is unread, in words that the patient's name follows."""
        if not self.new_answers:
            return Severity.PLAIN, "A message about"
        severity = self.standing[0]
        return severity, "Urgent answer for" if severity is Severity.URGENT else "The answer has come for"

    @property
    def problem(self) -> str:
        return next(iter(self.progress.problems), "")

    @property
    def undelivered(self) -> list[str]:
        """What the hub does not have yet."""
        case, kinds = self.case, self.outstanding.kinds
        if "opened" in kinds:
            return [_NAMES["opened"]]
        names = list(dict.fromkeys(name for kind, name in _NAMES.items() if kind in kinds))
        live = [] if case.state is State.WITHDRAWN else case.live_images
        films = [each for each in live if not case.stage_of(each.id).reaches(Stage.COMPLETE)]
        pages = [
            each for each in case.pages if live and each not in case.withdrawn and not case.held(each).layers
        ]
        if films and "end of exam" in names:
            names.remove("end of exam")
        names += [formatting.count(len(films), "film")] if films else []
        return names + (["report"] if pages and "report" not in names else [])

    @property
    def is_all_sent(self) -> bool:
        return not (self.undelivered or self.problem)

    @property
    def is_held_up(self) -> bool:
        return bool(self.problem or (self.undelivered and not self.line.connected))

    @property
    def share_sent(self) -> float:
        """Of what the patient waits for, from 0 to 1."""
        if self.is_all_sent:
            return 1
        case = self.case
        waits_for_release = not case.transfer.reaches(case.release_stage)
        left = self.progress.bytes_to_release if waits_for_release else self.progress.bytes_left
        arrived = sum(case.held(image.id).size_bytes for image in case.current_images)
        sent = arrived + self.outstanding.bytes_under_way
        return min(0.95, sent / max(1, sent + left))

    @property
    def format_transfer(self) -> str:
        case, what = self.case, ", ".join(self.undelivered)
        if self.problem or not what:
            return self.problem or self._format_rest()
        queued_at = datetime.fromtimestamp(self.progress.oldest_queued_at or time.time(), UTC)
        since = formatting.moment(queued_at)
        if not self.line.connected:
            return f"Not sent since {since}: {what}"
        if self.progress.bytes_left < _FEW_BYTES or case.state is State.WITHDRAWN:
            return (
                f"Sending since {since}: {what}"
                if time.time() - queued_at.timestamp() > _SLOW_S
                else f"Sending: {what}"
            )
        left = self._format_left(self.seconds_left)
        if case.transfer.reaches(Stage.COMPLETE):
            return f"Sending {what}, {left}"
        if case.transfer.reaches(case.release_stage):
            return f"Readable; the rest follows, {left}"
        if self.seconds_to_release and case.release_stage is Stage.READABLE:
            return f"Sending {what}, readable in {formatting.duration(self.seconds_to_release)}"
        return f"Sending {what}, {left}"

    @property
    def standing(self) -> tuple[Severity, str]:
        """What the case needs now. Who is reading is said only while the hub's word on that is fresh."""
        case, said = self.case, guidance(self.case)
        if self.progress.other_site and case.state is not State.WITHDRAWN and not case.follow_up:
            return Severity.WARNING, f"Made for {self.progress.other_site}"
        if case.state is State.WITHDRAWN:
            return (
                (said.severity, f"Withdrawn, still to do: {said.gist}")
                if said and case.follow_up
                else (Severity.PLAIN, "Withdrawn")
            )
        if said and (case.verdict or case.follow_up or case.result):
            return said.severity, f"Call back: {said.gist}" if case.needs_call_back else said.gist
        if not case.images:
            return Severity.PLAIN, "Registered, no film yet"
        if not case.finished:
            return Severity.PLAIN, "Exam not finished"
        if not self.line.connected:
            return Severity.WARNING, "No answer while offline"
        if said:
            return said.severity, said.gist
        waiting = format_holder(case) or "Waiting for an answer"
        return (Severity.URGENT, f"Overdue. {waiting}") if self.overdue else (Severity.PLAIN, waiting)

    def _format_rest(self) -> str:
        """With every film and word at the hub. A hub that was restored may lack what it once confirmed."""
        if self.line.connected and not self.line.compared:
            return "Checking with the hub"
        is_only_receipts = self.outstanding.kinds == {"receipt"} and self.progress.bytes_left < _FEW_BYTES
        return "All sent" if self.progress.done or is_only_receipts else "Films sent; CAD and details follow"

    def _format_left(self, seconds: float | None) -> str:
        return f"{formatting.size(self.progress.bytes_left) if seconds is None else formatting.duration(seconds)} left"

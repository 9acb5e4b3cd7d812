"""What may be added to a case. The hub enforces these; the windows ask them first, to explain themselves."""

from datetime import UTC, datetime

from shared.cases import events, finding_rules, follow_up_rules, release
from shared.cases.case import Case
from shared.cases.events import Answer, Decision, EventPayload, Origin
from shared.cases.states import MOVES, Move
from shared.errors import RefusedError
from shared.imaging.pictures import MAX_IMAGES, Purpose, Region, Stage

MAX_PAGES = 100
MAX_REGIONS = 500


def check(
    case: Case, fact: EventPayload, actor: str, *, origin: Origin = Origin.READER, now: datetime | None = None
) -> None:
    """Raise RefusedError, with the reason, unless `actor` may add `fact`. `now` is by the hub's clock."""
    now = now or datetime.now(UTC)
    match fact:
        case events.Opened():
            raise RefusedError("The case is open already.")
        case events.ImageAdded(image=image):
            _require_new(case, image.id)
            _require(len(case.live_images) < MAX_IMAGES, f"A case takes at most {MAX_IMAGES} images.")
            _require(
                not image.replaces or image.replaces in case.images,
                "The image to replace is not in the case.",
            )
            _require(not (image.replaces and image.prior_date), "A prior cannot replace a view.")
        case events.PageAdded(page=page):
            _require_new(case, page.id)
            _require(len(case.pages) < MAX_PAGES, f"A case takes at most {MAX_PAGES} pages.")
        case events.RegionAdded(region=region):
            _check_region(case, region)
        case (
            events.ImageRelabelled()
            | events.FidelityMeasured()
            | events.SourceHeader()
            | events.PriorOpened()
        ):
            _require_image(case, fact.image)
        case events.CadResult():
            for image_id in fact.images:
                _require_image(case, image_id)
        case events.Message(pin=events.Pin(image=image_id)):
            _require_image(case, image_id)
        case events.Withdrawn(picture=str(picture)):
            _require(picture in case.images or picture in case.pages, "The case has no such image or page.")
        case events.Claimed(take_over=False):
            _require(case.reader in (None, actor), f"{case.reader} is reading this case.")
            if asked := case.second_opinion:
                _require(asked.to == actor, f"This case has been passed to {asked.to}.")
        case events.FindingDrawn():
            finding_rules.check_finding(case, fact.finding)
        case events.FindingRemoved():
            finding_rules.check_removal(case, fact.finding)
        case events.HandedOver():
            finding_rules.check_hand_over(case, fact, actor)
        case events.Decision():
            finding_rules.check_targets(case, fact)
            _check_decision(case, fact, actor, now)
        case events.FollowedUp():
            follow_up_rules.check_attempt(case, fact)
        case events.FollowUpEnded():
            follow_up_rules.check_ending(case, fact, actor, origin is Origin.READER)
        case events.FollowUpAcknowledged():
            follow_up_rules.check_acknowledgement(case, fact.item)
        case events.FollowUpReopened():
            follow_up_rules.check_reopening(case, fact.item)
        case events.ResultRecorded():
            follow_up_rules.check_result(case, fact.result, now)
        case events.Reopened():
            _require(Move.UNCLOSE in MOVES[case.state], "The case is not closed.")
        case events.Closed():
            _require_move(case, Move.CLOSE)
            _require(case.transfer.reaches(Stage.COMPLETE), "The images are not complete yet.")


def is_early(case: Case, basis: dict[str, Stage]) -> bool:
    """Whether some current view has not been displayed at the stage that release needs."""
    stages = [basis.get(image.id, Stage.RECEIVING) for image in case.current_images]
    return not stages or not all(stage.reaches(case.release_stage) for stage in stages)


def _check_decision(case: Case, decision: Decision, reader: str, now: datetime) -> None:
    _require_move(case, Move.ORDER if decision.answer.is_order else Move.ANSWER)
    _require(
        case.reader == reader,
        f"{case.reader} is reading this case." if case.reader else "Open the case first.",
    )
    _require(decision.revision == case.revision, "The clinic has just changed this case. Look at it again.")
    if case.verdict:
        _require(
            decision.amends == case.verdict.id,
            f"{case.verdict.reader} has decided this case. Amend that decision.",
        )
    for image, stage in decision.basis.items():
        _require_image(case, image)
        _require(case.stage_of(image).reaches(stage), "The decision cites more of an image than has arrived.")
    if decision.answer is Answer.AS_PROPOSED:
        _require(decision.procedures == case.proposal, "That is not the technologist's latest proposal.")
    if decision.answer is Answer.NO_FURTHER:
        lacking = dict.fromkeys(map(str, release.gaps(case, decision.basis, decision.checks, now)))
        _require(not lacking, " ".join(["The patient cannot be released yet.", *lacking]))
    elif is_early(case, decision.basis):
        _require(
            decision.confirmed_early,
            f"Not every view was seen {case.release_stage.words}, so blur may be compression. Confirm to go on.",
        )
    if decision.answer is Answer.WORK_UP:
        has_finding = any(each.image not in case.withdrawn for each in case.findings.values())
        _require(
            bool(decision.text or has_finding), "Work-up needs a finding or a note, for whoever does it."
        )


def _check_region(case: Case, region: Region) -> None:
    _require_new(case, region.id)
    _require_image(case, region.image)
    _require(len(case.regions) < MAX_REGIONS, f"A case takes at most {MAX_REGIONS} detail regions.")
    whole = case.images[region.image].whole
    _require(whole.encloses(region.box), "The region is off the image.")
    _require(
        region.purpose is not Purpose.ORIGINAL or region.box == whole,
        "An original is whole.",
    )


def _require_move(case: Case, move: Move) -> None:
    _require(move in MOVES[case.state], f"That cannot be done while the case is {case.state}.")


def _require_image(case: Case, image: str) -> None:
    _require(image in case.images, "The case has no such image.")


def _require_new(case: Case, picture: str) -> None:
    _require(
        not any(picture in held for held in (case.images, case.pages, case.regions)), "That id is in use."
    )


def _require(condition: bool, reason: str) -> None:
    if not condition:
        raise RefusedError(reason)

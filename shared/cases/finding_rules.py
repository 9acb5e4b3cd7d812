"""What a reader may do with findings and with a second opinion. `rules.check` asks here."""

from shared.cases import events
from shared.cases.case import Case
from shared.cases.findings import MAX_FINDINGS, Finding
from shared.cases.states import State
from shared.errors import RefusedError


def check_finding(case: Case, finding: Finding) -> None:
    """Raise RefusedError unless the finding may be drawn, or changed to this."""
    image = case.images.get(finding.image)
    if image is None or image.id in case.withdrawn or image.prior_date:
        raise RefusedError("A finding goes on one of this exam's mammograms.")
    if not image.whole.holds(*finding.point):
        raise RefusedError("The finding is off the image.")
    before = case.findings.get(finding.id)
    if before and before.image != finding.image:
        raise RefusedError("A finding stays on its image. Draw another, and link the two.")
    if before is None and len(case.findings) >= MAX_FINDINGS:
        raise RefusedError(f"A case takes at most {MAX_FINDINGS} findings.")
    if before and before.number == finding.number:
        return
    for other in case.findings.values():
        if other.number == finding.number and case.images[other.image].label.side is not image.label.side:
            raise RefusedError("Findings in different breasts cannot be linked.")


def check_removal(case: Case, finding_id: str) -> None:
    """Raise RefusedError unless the finding may be removed."""
    if finding_id not in case.findings:
        raise RefusedError("The case has no such finding.")
    if case.verdict and any(target.finding == finding_id for target in case.verdict.decision.targets):
        raise RefusedError("The answer that the clinic has names this finding. Amend the answer first.")


def check_targets(case: Case, decision: events.Decision) -> None:
    """Raise RefusedError unless each finding that a decision names is there, in the breast that is ordered."""
    for target in decision.targets:
        finding = case.findings.get(target.finding)
        if finding is None or finding.image in case.withdrawn:
            raise RefusedError("The answer names a finding that the case does not have.")
        if target.view is None:
            continue
        if target.view not in (*decision.procedures.views, *decision.procedures.retakes):
            raise RefusedError(f"{target.view} is aimed at a finding, and is not ordered.")
        if target.view.side is not case.images[finding.image].label.side:
            raise RefusedError(f"Finding {finding.number} is in the other breast from {target.view}.")


def check_hand_over(case: Case, fact: events.HandedOver, reader: str) -> None:
    """Raise RefusedError unless `reader` may pass the case on."""
    if case.state is State.WITHDRAWN:
        raise RefusedError("The clinic has withdrawn this case.")
    if case.reader not in (None, reader):
        raise RefusedError(f"{case.reader} is reading this case.")
    if fact.to == reader:
        raise RefusedError("Choose a colleague.")

"""How a command answers the questions of admission: with options, in place of a window."""

from collections.abc import Iterator
from contextlib import contextmanager

from shared.cases.admission import AdmissionError, Doubt
from shared.cases.patients import tidy
from shared.errors import InputError

_OF_PATIENT = frozenset([Doubt.KNOWN_PATIENT, Doubt.LIKE_ID, Doubt.CORRECTED])
_OF_VISIT = frozenset([Doubt.NO_DATE, Doubt.OTHER_VISIT])
_ADVICE = {
    **dict.fromkeys(_OF_PATIENT, "If they are right, pass --confirm-patient."),
    **dict.fromkeys(_OF_VISIT, "If it is, pass --confirm-visit."),
    Doubt.REPEATED_VIEW: "Pass it as --repeat-reason.",
}
_MAX_REASON = 200


def confirmed(patient: bool = False, visit: bool = False) -> frozenset[Doubt]:
    """Return the doubts that `--confirm-patient` and `--confirm-visit` settle."""
    return (_OF_PATIENT if patient else frozenset()) | (_OF_VISIT if visit else frozenset())


def parse_reason(typed: str) -> str:
    """Return `--repeat-reason` as an image can hold it."""
    reason = "".join(filter(str.isprintable, tidy(typed))).replace("\\", "/")
    if len(reason) > _MAX_REASON:
        raise InputError(f"--repeat-reason takes at most {_MAX_REASON} characters.")
    return reason


@contextmanager
def advised() -> Iterator[None]:
    """Add to a question the option that answers it."""
    try:
        yield
    except AdmissionError as error:
        if error.can_confirm and error.doubt in _ADVICE:
            raise InputError(f"{error} {_ADVICE[error.doubt]}") from error
        raise

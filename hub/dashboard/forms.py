"""Acting on a form. Every form ends in a redirect, so neither reloading nor Back sends it again.

What came of it is kept under a key, which the next page finds in its address. A form that does arrive twice has
the same key, and is acted on once.
"""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic
from fastapi import Depends, Form, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData, UploadFile

from hub.access.form_outcomes import OutcomeStore
from hub.auth import COOKIE, ActingAdmin
from shared.errors import InputError, RefusedError
from shared.record import Record, explain, new_id
from shared.wire.protocol import sha256

KEY = "after"
"""The query parameter that names an outcome."""
_NOT_KEPT = ("token", "once", "earlier", "password", "password_again")

Field = Annotated[str, Form()]
Ticks = Annotated[tuple[str, ...], Form()]


class Upload(Record):
    """A file that came with a form."""

    name: str
    data_base64: str

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.data_base64)


class FormOutcome(Record):
    """What came of a form, for the page that follows it."""

    notice: str = ""
    problem: str = ""
    question: str = ""
    """A summary to confirm. Nothing has been changed yet."""
    shown: Any = None
    """JSON for the page to show, such as a code or figures."""
    page: str = ""
    """Where to go, if not back."""
    action: str = ""
    """The form's own path. It is filled in again with the next two."""
    typed: Sequence[tuple[str, str]] = ()
    uploads: dict[str, Upload] = pydantic.Field(default_factory=dict)

    def entered(self, action: str) -> FormData:
        """Return what was entered in a form, or nothing if the outcome is another form's."""
        return FormData([*self.typed] if action == self.action else [])


def outcome_of(request: Request, key: str | None = None) -> FormOutcome:
    """Return the outcome that the page's address names, or an empty one."""
    key = key or request.query_params.get(KEY)
    data = _store(request).get(request.cookies.get(COOKIE, ""), key) if key else None
    return FormOutcome.model_validate_json(data) if data else FormOutcome()


@dataclass(frozen=True)
class Submission:
    """A form that an admin has sent."""

    actor: str
    _request: Request
    _fields: FormData
    _uploads: dict[str, Upload]

    @property
    def is_confirmed(self) -> bool:
        """Whether the admin has said yes to an outcome's question."""
        return "confirmed" in self._fields

    def upload(self, name: str) -> Upload:
        if (upload := self.optional_upload(name)) is None:
            raise InputError("Choose a table: a workbook or a CSV file.")
        return upload

    def optional_upload(self, name: str) -> Upload | None:
        """The file that was chosen, or else the one from a try that was refused or questioned."""
        return self._uploads.get(name)

    def act(self, back: str, action: Callable[[], FormOutcome | str], keep_typed: bool = False) -> Response:
        """Do what the form asks, and go `back` to say what came of it. Text from `action` is a notice."""
        typed = [(name, value) for name, value in self._fields.multi_items() if isinstance(value, str)]
        files = {name: sha256(upload.data) for name, upload in self._uploads.items()}
        once = self._fields.get("once") or new_id()
        key = sha256(
            json.dumps(
                [str(once), self._request.cookies[COOKIE], str(self._request.url), typed, files]
            ).encode()
        )[:16]
        outcome = outcome_of(self._request, key)
        if not outcome.action or outcome.problem:
            outcome = _attempt(action)
            kept: dict[str, Any] = {"action": self._request.url.path}
            if outcome.problem or outcome.question or keep_typed:
                kept["typed"] = [pair for pair in typed if pair[0] not in _NOT_KEPT]
            if (outcome.problem or outcome.question) and not keep_typed:
                kept["uploads"] = self._uploads
            outcome = outcome.model_copy(update=kept)
            _store(self._request).put(self._request.cookies[COOKIE], key, outcome.model_dump_json().encode())
        page = outcome.page or back
        return RedirectResponse(f"{page}{'&' if '?' in page else '?'}{KEY}={key}", 303)


def _attempt(action: Callable[[], FormOutcome | str]) -> FormOutcome:
    try:
        result = action()
    except (InputError, RefusedError) as error:
        return FormOutcome(problem=str(error))
    except pydantic.ValidationError as error:
        return FormOutcome(problem=f"Check the {explain(error)}.")
    return FormOutcome(notice=result) if isinstance(result, str) else result


async def _fields(request: Request) -> FormData:
    return await request.form()


def _submission(
    request: Request, user: ActingAdmin, fields: Annotated[FormData, Depends(_fields)]
) -> Submission:
    uploads: dict[str, Upload] = {}
    if (key := fields.get("earlier")) and (
        earlier := outcome_of(request, str(key))
    ).action == request.url.path:
        uploads |= earlier.uploads
    for name, file in fields.items():
        if isinstance(file, UploadFile) and file.filename:
            uploads[name] = Upload(
                name=file.filename, data_base64=base64.b64encode(file.file.read()).decode()
            )
    return Submission(user.name, request, fields, uploads)


def _store(request: Request) -> OutcomeStore:
    return request.app.state.outcomes


TheForm = Annotated[Submission, Depends(_submission)]

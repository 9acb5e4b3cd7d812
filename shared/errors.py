"""Failures that a user can act on. Commands and windows show their text as it stands."""

import traceback


class TelemammoError(Exception):
    """Says what happened, to what, and what to do."""


class InputError(TelemammoError):
    """A file, a setting or something typed cannot be used."""


class CodestreamError(TelemammoError):
    """Bytes are not the JPEG 2000 picture that they claim to be."""


class RefusedError(TelemammoError):
    """The request was understood and is not allowed. Repeating it will not help."""


class NotFoundError(RefusedError):
    """There is no such thing, or none that the caller may see."""


class SignInError(RefusedError):
    """A password, code or credential is wrong, expired or revoked."""


class UnreachableError(TelemammoError):
    """The hub cannot be reached, or cannot serve, just now. Trying again may help."""


def format_safely(error: Exception) -> str:
    """For a log or another system. A library's own message may quote a patient's details."""
    known = isinstance(error, TelemammoError | OSError)
    return str(error) if known else f"That failed unexpectedly ({type(error).__name__})."


def trace_safely(error: BaseException) -> str:
    """Return the kind of an unforeseen error and where it arose, without its text, which may quote a patient."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}"

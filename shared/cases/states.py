"""A case's states, and the one table of their legal moves."""

from enum import StrEnum


class State(StrEnum):
    """Where a case stands in triage. Follow-up goes on whatever the state."""

    OPEN = "open"
    """A radiologist owes an answer."""
    ORDERED = "ordered"
    """The clinic has been asked for more."""
    ANSWERED = "answered"
    CLOSED = "closed"
    """A reader has taken it off the worklist."""
    WITHDRAWN = "withdrawn"

    @property
    def is_over(self) -> bool:
        return self in (State.CLOSED, State.WITHDRAWN)


class Move(StrEnum):
    """A step from one state to another."""

    ORDER = "order"
    ANSWER = "answer"
    REOPEN = "reopen"
    """A new view came, CAD marked a released exam, or something that a decision rested on was corrected."""
    CLOSE = "close"
    UNCLOSE = "unclose"
    """A reader undid the closing, or the clinic wrote."""
    WITHDRAW = "withdraw"


_DECIDE = {Move.ORDER: State.ORDERED, Move.ANSWER: State.ANSWERED}
# What happens at the clinic has happened, so its moves are legal in every state.
_CLINIC = {Move.REOPEN: State.OPEN, Move.WITHDRAW: State.WITHDRAWN}

MOVES: dict[State, dict[Move, State]] = {
    State.OPEN: _CLINIC | _DECIDE,
    State.ORDERED: _CLINIC | _DECIDE | {Move.CLOSE: State.CLOSED},
    State.ANSWERED: _CLINIC | _DECIDE | {Move.CLOSE: State.CLOSED},
    State.CLOSED: _CLINIC | {Move.UNCLOSE: State.ANSWERED},
    State.WITHDRAWN: dict.fromkeys(_CLINIC, State.WITHDRAWN),
}

"""A case's states, and the one table of their legal moves."""

from enum import StrEnum


class State(StrEnum):
    OPEN = "open"
    """A radiologist owes an answer."""
    ORDERED = "ordered"
    """The clinic has been asked for more."""
    ANSWERED = "answered"
    CLOSED = "closed"
    """Sent for final interpretation."""
    WITHDRAWN = "withdrawn"

    @property
    def is_over(self) -> bool:
        return self in (State.CLOSED, State.WITHDRAWN)


class Move(StrEnum):
    ORDER = "order"
    ANSWER = "answer"
    REOPEN = "reopen"
    """A new view came, or something that a decision rested on was corrected."""
    CLOSE = "close"
    WITHDRAW = "withdraw"


_DECIDE = {Move.ORDER: State.ORDERED, Move.ANSWER: State.ANSWERED}
# What happens at the clinic has happened, so its moves are legal in every state.
_CLINIC = {Move.REOPEN: State.OPEN, Move.WITHDRAW: State.WITHDRAWN}

MOVES: dict[State, dict[Move, State]] = {
    State.OPEN: _CLINIC | _DECIDE,
    State.ORDERED: _CLINIC | _DECIDE | {Move.CLOSE: State.CLOSED},
    State.ANSWERED: _CLINIC | _DECIDE | {Move.CLOSE: State.CLOSED},
    State.CLOSED: _CLINIC,
    State.WITHDRAWN: dict.fromkeys(_CLINIC, State.WITHDRAWN),
}

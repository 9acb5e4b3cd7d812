"""Words with the meaning that colours them, so that no widget has to read them to choose a colour."""

from enum import StrEnum
from typing import NamedTuple

from shared.cases.events import Answer
from shared.ui import design


class Tone(StrEnum):
    """What some words mean for the reader. Each value is a role in the theme."""

    PLAIN = ""
    DIM = "dim"
    ACCENT = "accent"
    CLEAR = "clear"
    WARNING = "warning"
    URGENT = "urgent"

    @classmethod
    def of(cls, answer: Answer) -> "Tone":
        return {Answer.NO_FURTHER: cls.CLEAR, Answer.WORK_UP: cls.URGENT}.get(answer, cls.WARNING)

    @property
    def colour(self) -> str:
        return design.TEXT if self is Tone.PLAIN else getattr(design, self.name)


class Phrase(NamedTuple):
    """Some words, and their tone."""

    text: str = ""
    tone: Tone = Tone.PLAIN

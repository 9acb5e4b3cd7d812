"""The names that a user chooses among. The command line imports these, so nothing heavy belongs here."""

from enum import StrEnum

CLUSTERS = "clusters"
"""The one scheme for calcifications."""


class MassScheme(StrEnum):
    DEFAULT = "default"
    PITTSBURGH = "pittsburgh"
    SINGLE = "single"
    DUAL = "dual"
    TWO_VIEW_DUAL = "two-view-dual"
    ADAPTIVE = "adaptive"


class Kind(StrEnum):
    """`shared.imaging.marks.MarkKind`, without the tenth of a second that importing it costs."""

    MASS = "mass"
    CALCIFICATIONS = "calcifications"

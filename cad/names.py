"""The names that a user chooses among. The command line imports these, so nothing heavy belongs here."""

from enum import StrEnum

CLUSTERS = "clusters"
"""The one scheme for calcifications."""
VIEW_NETWORK, MARKER_NETWORK = "view", "marker"
"""The networks of the film check."""


class MassScheme(StrEnum):
    """A way to find masses. docs/cad.md compares them."""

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


class ModelGroup(StrEnum):
    """Models that are trained together."""

    MASS = "mass"
    CALCIFICATIONS = "calcifications"
    CHECK = "check"

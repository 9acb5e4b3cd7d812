"""The further views that a reader can order."""

from shared.imaging.views import Laterality, Modifier, View, ViewLabel

_CLOSE_UPS = Modifier.SPOT_COMPRESSION, Modifier.MAGNIFICATION
_ORDERABLE = (
    *((view, (modifier,)) for modifier in _CLOSE_UPS for view in (View.CC, View.MLO, View.ML)),
    *((view, ()) for view in (View.ML, View.LM, View.XCCL, View.XCCM, View.CC, View.MLO)),
    *((View.CC, (modifier,)) for modifier in (Modifier.ROLLED_LATERAL, Modifier.ROLLED_MEDIAL)),
    *((view, (Modifier.IMPLANT_DISPLACED,)) for view in (View.CC, View.MLO)),
)


def orderable_views(side: Laterality) -> list[ViewLabel]:
    """Return the views of one breast that can be ordered, the usual ones first."""
    return [ViewLabel(side=side, view=view, modifiers=modifiers) for view, modifiers in _ORDERABLE]

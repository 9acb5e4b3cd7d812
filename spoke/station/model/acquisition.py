"""Taking films from a source into a draft, on a thread that never touches the draft."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from shared.runtime.inbox import Inbox
from spoke.intake.tray import Tray
from spoke.sources import Arrival, ImageSource
from spoke.station.model.draft import Draft, Slot


@dataclass(frozen=True)
class Acquisition:
    """One run of a source. Each film goes into the tray at once, and into its slot through the session's inbox."""

    tray: Tray
    inbox: Inbox
    draft: Draft
    source: ImageSource
    targets: Sequence[Slot]
    """Filled in order."""
    others: Slot
    """Further films go where their files say, with this slot's prior date."""

    def run(self, stop: threading.Event) -> None:
        waiting = list(self.targets)

        def deliver(arrival: Arrival) -> None:
            for held in self.tray.take(arrival):
                self.inbox.post(partial(self.draft.place, held, waiting.pop(0) if waiting else self.others))

        try:
            self.source.run(deliver, stop)
        finally:
            self.inbox.post(self.draft.drop_raw_twins)

"""Choosing a patient from the day's appointments, in place of typing the details."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from shared.cases import formatting
from shared.errors import TelemammoError
from shared.ui import design
from shared.ui.layouts import Grow, vbox
from spoke.sources.appointments import Appointment
from spoke.station.model.bookings import Booking, matching, todays_bookings
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.lists import EntryLine, EntryList, ListEntry
from spoke.station.ui.prompts import Prompt, text_field

_LIST_HEIGHT = 380


class AppointmentPicker(QWidget):
    """The day's appointments under a search box. A click chooses one, and so does Enter if only one is left."""

    def __init__(self, dispatcher: Dispatcher, chosen: Callable[[Appointment], object]) -> None:
        super().__init__()
        self._chosen = chosen
        self._bookings: list[Booking] | None = None
        self.search = text_field("Find by id, name or accession", 200)
        self.list = EntryList("Appointments", "Fetching the appointments…")
        self.list.setMinimumHeight(_LIST_HEIGHT)
        self.setFocusProxy(self.search)
        self.setLayout(vbox(self.search, Grow(self.list), spacing=design.GAP))
        self.search.textChanged.connect(self._show)
        self.search.returnPressed.connect(self._choose_the_only_one)
        self.list.chosen.connect(lambda position: chosen(self._shown()[int(position)].appointment))
        dispatcher.run_in_background(
            lambda: todays_bookings(dispatcher.session.clinic), self._take, self._fail, asker=self
        )

    def _shown(self) -> list[Booking]:
        return matching(self._bookings or [], self.search.text())

    def _take(self, bookings: list[Booking]) -> None:
        self._bookings = bookings
        self.list.say_when_empty("Nobody was found." if bookings else "There are no appointments today.")
        self._show()

    def _fail(self, error: TelemammoError) -> None:
        self.list.say_when_empty(f"{error}\n\nUntil that is mended, type the details.")

    def _show(self) -> None:
        self.list.show_entries([_entry(*each) for each in enumerate(self._shown())], None)

    def _choose_the_only_one(self) -> None:
        if len(shown := self._shown()) == 1:
            self._chosen(shown[0].appointment)


def _entry(position: int, booking: Booking) -> ListEntry:
    appointment, patient = booking.appointment, booking.appointment.patient
    born = f"born {patient.birth_date}" if patient.birth_date else ""
    lines = [EntryLine(formatting.joined([patient.id, born, appointment.accession, appointment.procedure]))]
    if booking.has_exam:
        lines.append(EntryLine("Has an exam today already", design.WARNING, "alert-outline"))
    starts = f"{appointment.starts:%H:%M}" if appointment.starts else ""
    return ListEntry(str(position), patient.display_name or patient.id, starts, tuple(lines))


def pick_appointment(
    parent: QWidget, dispatcher: Dispatcher, chosen: Callable[[Appointment], object]
) -> None:
    """Show the day's appointments, and close once one is chosen."""

    def choose(appointment: Appointment) -> None:
        prompt.accept()
        chosen(appointment)

    picker = AppointmentPicker(dispatcher, choose)
    prompt = Prompt(parent, "Who is the patient?", {}, [picker])
    picker.setFocus()

"""The settings page: where films come from, how large their pixels are, and a test scan."""

import threading
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QProgressBar, QTabWidget, QWidget

from shared.cases.patients import tidy
from shared.errors import InputError, TelemammoError
from shared.files import Profile
from shared.files.describe import ImageProperties
from shared.ui import design
from shared.ui.icons import icon_button
from shared.ui.layouts import Aligned, Grow, hbox, panel, vbox
from shared.ui.theme import button, plain_label, set_role
from spoke.settings import Folder, ReceiverSettings, Scanner, SpokeSettings
from spoke.sources.digitizer import find_devices
from spoke.station.model import setup
from spoke.station.model.setup import PixelUnit, TrialScan
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.pictures import PictureView, ShownPicture
from spoke.station.ui.prompts import Prompt, captioned, choose_files, text_field
from spoke.station.ui.widgets import card_frame, check_box, named, scroller

Table = dict[str, Any]

_POLARITIES = {"Find out for each film": "auto", "Tissue is white": "positive", "Tissue is black": "negative"}
_LEFT = Qt.AlignmentFlag.AlignLeft


class PixelSizeField(QWidget):
    """A pixel size, in the unit that the scanner's software shows."""

    def __init__(self, size_mm: float | None, hint: str) -> None:
        super().__init__()
        self.number, self.unit = text_field(hint, 12), QComboBox()
        self.number.setAccessibleName("Pixel size")
        self.number.setText(f"{1000 * size_mm:g}" if size_mm else "")
        self.unit.addItems(list(PixelUnit))
        self.unit.setAccessibleName("Unit of the pixel size")
        self.setFocusProxy(self.number)
        self.setLayout(hbox(Grow(self.number), self.unit, spacing=design.GAP_SMALL))

    @property
    def size_mm(self) -> float | None:
        return setup.parse_pixel_size(self.number.text(), PixelUnit(self.unit.currentText()))


class PixelSizeQuestion(QWidget):
    """A pixel size for films that are on screen, with the size of film that it implies as a check."""

    def __init__(self, scan: ImageProperties) -> None:
        super().__init__()
        self._scan = scan
        self.field, self.extent = PixelSizeField(None, "such as 50"), plain_label(role="dim")
        self.remember = check_box("Use it for all files from now on", True)
        self.setFocusProxy(self.field)
        self.setLayout(vbox(self.field, self.extent, self.remember))
        self.field.number.textChanged.connect(self._show_extent)
        self.field.unit.currentIndexChanged.connect(self._show_extent)
        self._show_extent()

    def size_mm(self) -> float:
        if (size_mm := self.field.size_mm) is None:
            raise InputError("Type the pixel size.")
        return size_mm

    def _show_extent(self) -> None:
        try:
            self.extent.setText(
                f"The first picture is then {setup.format_extent(self._scan, self.size_mm())}."
            )
        except InputError:
            self.extent.setText("A film is 18 x 24 or 24 x 30 cm.")


class ProfileFields(QWidget):
    """What a source's files cannot say of themselves. Keys that it does not show are kept."""

    def __init__(self, profile: Profile, hint: str = "as each file says") -> None:
        super().__init__()
        self._kept = profile.model_dump(exclude_defaults=True)
        self.pixel_size, self.polarity = PixelSizeField(profile.pixel_size_mm, hint), QComboBox()
        self.polarity.addItems(list(_POLARITIES))
        self.polarity.setCurrentIndex(list(_POLARITIES.values()).index(profile.polarity))
        self.face_down = check_box("Films are always face down", profile.face_down)
        fields = Grow(captioned("Pixel size", self.pixel_size)), Grow(captioned("Grey scale", self.polarity))
        self.setLayout(vbox(hbox(*fields), self.face_down, spacing=design.GAP))

    @property
    def table(self) -> Table:
        return self._kept | {
            "pixel_size_mm": self.pixel_size.size_mm,
            "polarity": _POLARITIES[self.polarity.currentText()],
            "face_down": self.face_down.isChecked(),
        }


class ScannerTab(QWidget):
    """The digitizer, with a test scan that uses the settings as they are typed."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._dispatcher, self._clinic = dispatcher, dispatcher.session.clinic
        scanner = self._clinic.settings.digitizer
        self._driver = (scanner or Scanner(device="none")).driver
        self._stop: threading.Event | None = None
        self.device = QComboBox(editable=True)
        self.device.setEditText(scanner.device if scanner else "")
        self.profile = ProfileFields(scanner or Profile(), "50")
        self.find_button, self.test_button = button("Find", self._find), button("Test scan", self._test)
        self.picture, self.words = PictureView("The test scan"), plain_label()
        self.picture.hint = "A test scan shows here. It is not kept or sent."
        self.busy = named(QProgressBar(minimum=0, maximum=0, textVisible=False), "Scanning")
        self.busy.hide()
        found = Aligned(self.find_button, Qt.AlignmentFlag.AlignBottom)
        device = hbox(Grow(captioned("Device; leave it empty for none", self.device)), found)
        trial = Aligned(self.test_button, _LEFT), self.busy, self.words
        fields = vbox(device, self.profile, *trial, Grow(), spacing=design.GAP_LARGE)
        self.setLayout(hbox(Grow(fields, 3), Grow(self.picture, 2), spacing=design.GAP_LARGE))

    @property
    def table(self) -> Table | None:
        device = self.device.currentText().strip()
        return self.profile.table | {"device": device} if device else None

    def stop(self) -> None:
        if self._stop:
            self._stop.set()

    def _find(self) -> None:
        def show(devices: list[str]) -> None:
            typed = self.device.currentText()
            self.device.clear()
            self.device.addItems(devices)
            self.device.setEditText(typed or next(iter(devices), ""))
            self._say(
                f"Found: {', '.join(devices)}." if devices else "None was found. Check its power and cable."
            )

        self._say("Looking for scanners…")
        self._dispatcher.run_in_background(lambda: find_devices(self._driver), show, self._fail, self)

    def _test(self) -> None:
        if self._stop:
            return self.stop()
        try:
            if (scanner := setup.checked(self._clinic.settings, {"digitizer": self.table}).digitizer) is None:
                raise InputError("Name the device first, or press Find.")
        except InputError as error:
            return self._fail(error)
        self._stop = stop = threading.Event()
        self._say("Scanning one sheet…")
        return self._dispatcher.run_in_background(
            lambda: setup.try_scanner(scanner, self._clinic.folder, stop), self._show_trial, self._fail, self
        )

    def _show_trial(self, trial: TrialScan | None) -> None:
        self._stop = None
        self._say(f"{trial} The film's label should read the right way round." if trial else "Stopped.")
        if trial:
            self.picture.show_picture(ShownPicture(trial.grey, trial.grey.shape))

    def _fail(self, error: TelemammoError) -> None:
        self._stop = None
        self._say(str(error), "warning")

    def _say(self, text: str, role: str = "") -> None:
        self.busy.setVisible(self._stop is not None)
        self.test_button.setText("Stop" if self._stop else "Test scan")
        self.words.setText(text)
        set_role(self.words, role)


class FoldersTab(QWidget):
    """The watched folders."""

    def __init__(self, folders: tuple[Folder, ...]) -> None:
        super().__init__()
        self.rows: list[ProfileFields] = []
        self._list = vbox(spacing=design.GAP)
        self.add_button = button(
            "Add a folder…", lambda: choose_files(self, "Choose a folder to watch", self._chosen, folder=True)
        )
        rows = scroller(vbox(self._list, Grow()), "Watched folders")
        advice = "Images that are saved in these folders are taken in, and so are all that are there already."
        self.setLayout(vbox(plain_label(advice, "dim"), Grow(rows), Aligned(self.add_button, _LEFT)))
        for folder in folders:
            self.add(folder)

    @property
    def tables(self) -> list[Table]:
        return [row.table for row in self.rows]

    def add(self, folder: Folder) -> None:
        fields, card = ProfileFields(folder), card_frame()

        def remove() -> None:
            self.rows.remove(fields)
            card.deleteLater()

        heading = hbox(
            Grow(plain_label(str(folder.path), "strong")), icon_button("close", "Stop watching", remove)
        )
        card.setLayout(vbox(heading, fields, margins=design.GAP))
        self.rows.append(fields)
        self._list.addWidget(card)

    def _chosen(self, paths: list[Path]) -> None:
        self.add(Folder(path=paths[0]))


class ReceiverTab(QWidget):
    """The DICOM receiver. A caller that stays in the list keeps its address and profile."""

    def __init__(self, receiver: ReceiverSettings | None) -> None:
        super().__init__()
        self._kept = receiver.model_dump(exclude_defaults=True) if receiver else {}
        usual = {name: field.default for name, field in ReceiverSettings.model_fields.items()} | self._kept
        self.callers, self.title, self.port = (
            text_field("such as MAMMO1, VIDAR"),
            text_field("", 16),
            text_field("", 5),
        )
        self.callers.setText(
            ", ".join(dict.fromkeys(each.ae_title for each in receiver.callers)) if receiver else ""
        )
        self.title.setText(usual["ae_title"])
        self.port.setText(str(usual["port"]))
        callers = captioned("AE titles of the units that may send; leave it empty for none", self.callers)
        own = hbox(
            Grow(captioned("This computer's AE title", self.title)), Grow(captioned("Port", self.port))
        )
        self.worklist = check_box(
            "Give these units a worklist, so that no name is typed twice", usual["worklist"]
        )
        self.setLayout(vbox(callers, own, self.worklist, Grow(), spacing=design.GAP_LARGE))

    @property
    def table(self) -> Table | None:
        callers = []
        for title in dict.fromkeys(filter(None, map(tidy, self.callers.text().split(",")))):
            known = [each for each in self._kept.get("callers", ()) if each["ae_title"] == title]
            callers += known or [{"ae_title": title}]
        typed = {"callers": callers, "ae_title": self.title.text(), "port": tidy(self.port.text())}
        return self._kept | typed | {"worklist": self.worklist.isChecked()} if callers else None


class AppointmentsTab(QWidget):
    """Where the day's appointments come from. Keys of the server that it does not show are kept."""

    def __init__(self, settings: SpokeSettings) -> None:
        super().__init__()
        server = settings.worklist_server
        self._kept = server.model_dump(exclude_defaults=True) if server else {}
        self.path = text_field("none")
        self.path.setText(str(settings.appointments or ""))
        self.server = {"host": text_field("none"), "port": text_field("", 5), "ae_title": text_field("", 16)}
        for key, field in self.server.items():
            field.setText(str(self._kept.get(key, "")))
        choose = button("Choose…", lambda: choose_files(self, "Choose the table", self._chosen))
        table = hbox(
            Grow(captioned("A table, as CSV or Excel", self.path)),
            Aligned(choose, Qt.AlignmentFlag.AlignBottom),
        )
        columns = "Its columns: patient_id and name, and any of birth_date, date, time, accession, phone and procedure."
        captions = "A worklist server's host", "Its port", "Its AE title"
        address = hbox(*(Grow(captioned(*each)) for each in zip(captions, self.server.values(), strict=True)))
        self.setLayout(vbox(table, plain_label(columns, "dim"), address, Grow(), spacing=design.GAP_LARGE))

    @property
    def changes(self) -> Table:
        typed = {key: tidy(field.text()) for key, field in self.server.items()}
        return {
            "appointments": self.path.text().strip() or None,
            "worklist_server": self._kept | typed if typed["host"] else None,
        }

    def _chosen(self, paths: list[Path]) -> None:
        self.path.setText(str(paths[0]))


class SettingsPage(QTabWidget):
    """Every source of films and of appointments, a tab each."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(documentMode=True)
        self.setAccessibleName("Sources")
        settings = dispatcher.session.clinic.settings
        self.files, self.scanner = ProfileFields(settings.files), ScannerTab(dispatcher)
        self.folders, self.receiver = FoldersTab(settings.folders), ReceiverTab(settings.receiver)
        self.appointments = AppointmentsTab(settings)
        advice = (
            "For TIFF, PNG and JPEG files that are dropped or chosen. With no pixel size there is no CAD, "
            "and the radiologist cannot measure. The scanner's own software shows it."
        )
        files = panel(vbox(plain_label(advice, "dim"), self.files, Grow(), spacing=design.GAP_LARGE))
        tabs = {
            "Files": files,
            "Scanner": self.scanner,
            "Folders": self.folders,
            "Digital unit": self.receiver,
            "Appointments": self.appointments,
        }
        for name, tab in tabs.items():
            self.addTab(panel(vbox(tab, margins=(0, design.GAP_LARGE, 0, 0))), name)
        self.tabBar().setDrawBase(False)
        self.setMinimumSize(820, 440)

    @property
    def changes(self) -> Table:
        return {
            "files": self.files.table,
            "digitizer": self.scanner.table,
            "folders": self.folders.tables,
            "receiver": self.receiver.table,
            **self.appointments.changes,
        }


def open_settings(parent: QWidget, dispatcher: Dispatcher) -> Prompt:
    """Show the settings page. What is saved holds at once."""
    page = SettingsPage(dispatcher)

    def save() -> None:
        changes = page.changes
        prompt.wait_for(dispatcher, lambda: dispatcher.session.change_settings(changes))

    prompt = Prompt(parent, "Settings", {"Save": save}, [page])
    prompt.finished.connect(page.scanner.stop)
    return prompt

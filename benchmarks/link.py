"""Time to each stage over an emulated line, beside a plain DICOM transfer of the same films.

The hub and `spoke send` are real processes, timed from outside. The peer is DCMTK's `storescu`
sending to `storescp` over a line of its own. A slow line leaves the cores idle, so trials overlap: each starts
once the one before has done its compressing and CAD. Standard output is JSON.
"""

import argparse
import contextlib
import json
import os
import random
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
import sqlalchemy as sa
import tifffile

from hub.centre import OWNER, Hub
from hub.tables import parts
from hub.workstation.sync.client import HubClient
from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import CadState, Origin
from shared.dicom.images import derived_image
from shared.files import ImageFile, describe, find_files, read_source
from shared.imaging import codestream, openjpeg
from shared.imaging.geometry import Box
from shared.imaging.pictures import Purpose, Region, Stage
from shared.record import new_id
from shared.wire.api import Action, Role
from shared.wire.trust import meet
from spoke.clinic import Clinic
from spoke.encoding.compression import tissue_psnr_db
from telemammo.link_emulator import MODEM, LineSpeed, LinkEmulator
from telemammo.phantom import write_exam
from tests.support.servers import PASSWORD, TELEMAMMO, free_port, serving, serving_hub, system_program

REGION_MM = 13
STAGES = (Stage.FIRST_LOOK, Stage.PREVIEW, Stage.READABLE, Stage.COMPLETE)
PATIENTS = 5
MESSAGE_BYTES = 200
HEAD_START_S = 20  # an exam's start-up, compression and CAD take less
PATIENT = ["--socket-timeout", "0"]  # or DCMTK gives up on an image that takes over a minute


def one_shot(source: ImageFile) -> tuple[bytes, float]:
    """The film as one 12-bit layer at 75:1, and its tissue PSNR at the film's own depth."""
    film = source.mammogram
    bits, budget = film.greyscale.bits_stored, describe.describe(source).budget_bytes
    own, deep = (
        openjpeg.compress(
            film.pixels.astype(np.uint16) << (depth - bits), depth, [budget], 7, reversible=False
        )
        for depth in (bits, max(12, bits))
    )
    return deep, tissue_psnr_db(film, codestream.decode(own))


class Exam:
    """The files of one patient, and the same films as the peer sends them."""

    def __init__(self, paths: list[Path], pixel_mm: float | None, folder: Path) -> None:
        self.paths, self.pixel_mm, self.folder = paths, pixel_mm, Path(tempfile.mkdtemp(dir=folder))
        sources = [read_source(path, pixel_mm) for path in paths]
        self.spacing = sources[0].mammogram.spacing
        codestreams, psnr_db = zip(*map(one_shot, sources), strict=True)
        self.one_shot_db = {each.mammogram.label: db for each, db in zip(sources, psnr_db, strict=True)}
        self.peer_files = write_peer_files(sources, list(codestreams), self.folder)

    def for_patient(self, number: int) -> list[Path]:
        """Copies that differ in one pixel, since the same image is refused for a second patient."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for index, path in enumerate(self.paths):
            film = read_source(path, self.pixel_mm).mammogram
            pixels = film.pixels.copy()
            pixels[index, number] ^= 1
            tifffile.imwrite(folder / f"{film.label}.tif", pixels)
        return sorted(folder.iterdir())

    def options(self, for_copies: bool) -> list[str]:
        pixel_mm = self.spacing.row_mm if for_copies and self.spacing else self.pixel_mm
        return ["--pixel-size", str(pixel_mm)] if pixel_mm else []


def write_peer_files(sources: list[ImageFile], codestreams: list[bytes], folder: Path) -> list[Path]:
    details = {"patient": {"id": "peer"}, "exam_date": "2020-01-01"}
    case = Case(id=new_id(), site=new_id(), opened_at=time.time(), details=details, presence="waiting")
    paths = []
    for source, data in zip(sources, codestreams, strict=True):
        image = describe.describe(source)
        depth = {"bits_stored": max(12, image.greyscale.bits_stored)}
        case.images[image.id] = image = image.model_copy(
            update={"greyscale": image.greyscale.model_copy(update=depth)}
        )
        paths.append(folder / f"peer-{image.id}.dcm")
        derived_image(case, image, data, 75, "peer").save_as(paths[-1], enforce_file_format=True)
    return paths


def time_peer(exam: Exam) -> dict[str, float]:
    """Over the modem. Its files are compressed beforehand, which ours are not."""
    port, folder = free_port(), Path(tempfile.mkdtemp(dir=exam.folder))
    receiver = [
        system_program("storescp"),
        "--accept-all",
        *PATIENT,
        "--quiet",
        "--output-directory",
        str(folder),
        str(port),
    ]
    with serving(receiver, port), LinkEmulator(MODEM, port) as line:
        start = time.time()
        subprocess.run(
            [
                system_program("storescu"),
                "--required",
                *PATIENT,
                "--propose-j2k-lossy",
                "127.0.0.1",
                str(line.port),
                *exam.peer_files,
            ],
            check=True,
        )
        first_at = min(file.stat().st_mtime for file in folder.iterdir())
        return {"first_view_s": first_at - start, "complete_s": time.time() - start}


@dataclass
class Centre:
    """The hub that all trials share, and its one reader."""

    hub: Hub
    port: int
    reader: HubClient
    folder: Path


@dataclass
class Delays:
    """How long each message in one direction took, and how much of that the line alone would have."""

    taken_s: list[float] = field(default_factory=list)
    wire_s: list[float] = field(default_factory=list)


class Run:
    """One clinic's sending, watched from a reader's seat.

    `name` is a line's, with `+chat` or `+queue`. A queue, or a line slower than the modem, ends at readable.
    """

    def __init__(self, centre: Centre, exam: Exam, name: str) -> None:
        self.hub, self.port, self.reader, self.exam = centre.hub, centre.port, centre.reader, exam
        line, _, self.extra = name.partition("+")
        self.speed = LineSpeed.named(line)
        is_long = self.extra == "queue" or self.speed.up_bps < MODEM.up_bps
        self.last = Stage.READABLE if is_long else Stage.COMPLETE
        self.patients = [exam.paths]
        if self.extra == "queue":
            self.patients = [exam.for_patient(number) for number in range(PATIENTS)]
        self.folder = Path(tempfile.mkdtemp(dir=centre.folder))
        self.times: dict[str, float] = {}
        self.delays = {Origin.CLINIC: Delays(), Origin.READER: Delays()}
        self.sent_at: dict[str, float] = {}
        self.case_id = ""
        self.peak_mb = 0.0
        self.over = threading.Event()

    def send(self) -> dict[str, float]:
        with LinkEmulator(self.speed, self.port) as self.line, Clinic(self.folder) as clinic:
            clinic.enrol(str(self.hub.invite_site(self.folder.name, self.line.url)))
            self.site = clinic.require_enrolment().site
            time.sleep(2 * self.speed.round_trip_s)
            before, seq = self.line.up.carried_bytes, self.reader.worklist().seq
            command = self._queue()
            ends = {f"{self._prefix(str(n))}{self.last}_s" for n in range(1, len(self.patients) + 1)}
            self.start = time.monotonic()
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as spoke, ThreadPoolExecutor() as pool:
                chores = [pool.submit(self._watch_memory, psutil.Process(spoke.pid))]
                if self.extra == "chat":
                    chores += [pool.submit(self._chat, clinic), pool.submit(self._ask_for_detail)]
                try:
                    while not {*ends, "cad_s"} <= set(self.times):
                        assert not spoke.poll(), "the spoke failed"
                        seq = self._watch(seq)
                    figures = self._line_figures(before, max(self.times[end] for end in ends))
                    self.over.set()
                    for chore in chores:
                        chore.result()
                    if self.last is Stage.COMPLETE:
                        spoke.wait()
                finally:
                    self.over.set()
                    spoke.terminate()
            return self.times | figures | self._chat_figures() | {"memory_mb": self.peak_mb}

    def fidelity(self) -> dict[str, float]:
        case = self.reader.case(self.case_id)
        ours_db = {image.label: case.tissue_psnr_db[image.id] for image in case.current_images}
        return {
            "tissue_psnr_db": float(np.mean(list(ours_db.values()))),
            "most_lost_db": max(db - ours_db[label] for label, db in self.exam.one_shot_db.items()),
        }

    def _queue(self) -> list[str]:
        """Return the command that is timed. Several patients are queued before it."""
        spoke, data = [*TELEMAMMO, "spoke"], ["--data", str(self.folder)]
        options = self.exam.options(for_copies=len(self.patients) > 1)
        sends = [
            [*spoke, "send", *map(str, paths), "--patient-id", str(number), *options, *data]
            for number, paths in enumerate(self.patients, 1)
        ]
        if len(sends) == 1:
            return sends[0]
        for send in sends:
            subprocess.run([*send, "--queue-only"], stdout=subprocess.DEVNULL, check=True)
        return [*spoke, "run", "--until-idle", *data]

    def _prefix(self, patient_id: str) -> str:
        return f"patient_{patient_id}_" if len(self.patients) > 1 else ""

    def _watch(self, seq: int) -> int:
        update = self.reader.updates(seq, wait_s=0.5)
        now = time.monotonic()
        cases = {case.id: case for case in update.cases if case.site == self.folder.name}
        for event in (event for event in update.events if event.case in cases):
            self.times.setdefault("first_part_s", now - self.start)
            if isinstance(event.fact, events.Message) and event.origin is Origin.CLINIC:
                self._note_delay(Origin.CLINIC, self.sent_at[event.fact.text], now)
            if isinstance(event.fact, events.LayerStored) and event.fact.picture in self.sent_at:
                name = "region_lossless_s" if event.fact.received.lossless else "region_s"
                self.times[name] = now - self.sent_at[event.fact.picture]
        for case in cases.values():
            self.case_id = case.id
            for stage in filter(case.transfer.reaches, STAGES):
                self.times.setdefault(f"{self._prefix(case.patient.id)}{stage}_s", now - self.start)
            if case.images and case.cad is not CadState.RUNNING and "cad_s" not in self.times:
                self.times |= {"cad_s": now - self.start, "marks": case.marks}
        return update.seq

    def _chat(self, clinic: Clinic) -> None:
        """A message each way in turn, at random moments, until the images are nearly in."""
        chance = random.Random(0)
        while not self.over.wait(chance.uniform(1, 3)):
            if not self.case_id or clinic.progress(self.case_id).bytes_left < self.speed.up_bps / 2:
                continue
            if "preview_s" in self.times and "region_s" not in self.times:
                continue  # the region is timed against images alone
            text = f"Could you look at the upper outer left? ({len(self.sent_at)})"
            self.sent_at[text] = time.monotonic()
            clinic.exams.say(self.case_id, events.Message(text=text))
            time.sleep(chance.uniform(1, 3))
            asked_at, answer = time.monotonic(), events.Message(text="Yes, I am looking at it now.")
            event = self.reader.act(self.case_id, Action(fact=answer))
            while event.id not in clinic.case(self.case_id).unseen:
                if self.over.wait(0.05):
                    return
            self._note_delay(Origin.READER, asked_at, time.monotonic())

    def _note_delay(self, origin: Origin, sent_at: float, now: float) -> None:
        direction = self.line.up if origin is Origin.CLINIC else self.line.down
        arrival = direction.sent_by(sent_at, MESSAGE_BYTES) + self.speed.round_trip_s / 2
        self.delays[origin].taken_s.append(now - sent_at)
        self.delays[origin].wire_s.append(arrival - sent_at)

    def _ask_for_detail(self) -> None:
        while "preview_s" not in self.times and not self.over.wait(0.2):
            pass
        time.sleep(4)  # for the last messages
        image = self.reader.case(self.case_id).current_images[0]
        half = REGION_MM / 2 / (image.spacing.row_mm if image.spacing else 0.05)
        x, y = image.breast.x + image.breast.width / 2, image.breast.y + image.breast.height / 2
        box = Box.clipped(x - half, y - half, x + half, y + half, image.shape)
        region = Region(id=new_id(), image=image.id, box=box, purpose=Purpose.REQUEST)
        self.sent_at[region.id] = time.monotonic()
        self.reader.act(self.case_id, Action(fact=events.RegionAdded(region=region)))

    def _watch_memory(self, spoke: psutil.Process) -> None:
        while not self.over.wait(1 if "cad_s" in self.times else 0.1):
            with contextlib.suppress(psutil.Error):
                resident = sum(each.memory_info().rss for each in [spoke, *spoke.children()])
                self.peak_mb = max(self.peak_mb, resident / 1e6)

    def _line_figures(self, before: int, seconds: float) -> dict[str, float]:
        """The handshake ends when the hub accepts the link. Overhead is every byte that is not a picture's."""
        connected = self._connected_at() - time.time() + time.monotonic() + self.speed.round_trip_s / 2
        figures = {"busy": self.line.up.busy_share(connected, self.start + seconds)}
        if self.last is not Stage.COMPLETE:
            return figures
        pictures = sa.select(sa.func.sum(parts.c.size)).where(
            parts.c.case_id == self.case_id, parts.c.layer >= 0
        )
        with self.hub.database.read() as connection:
            picture_bytes = connection.scalar(pictures)
        overhead = (self.line.up.carried_bytes - before) / picture_bytes - 1
        return figures | {"overhead": overhead, "picture_bytes": picture_bytes}

    def _connected_at(self) -> float:
        query = sa.text("SELECT min(at) FROM events WHERE kind = 'connected' AND site_id = :site")
        with self.hub.database.read() as connection:
            return connection.scalar(query, {"site": self.site})

    def _chat_figures(self) -> dict[str, float]:
        figures = {}
        for origin, delays in self.delays.items():
            if delays.taken_s:
                over_wire_s = np.subtract(delays.taken_s, delays.wire_s)
                figures |= {
                    f"message_from_{origin}_p95_s": np.percentile(delays.taken_s, 95),
                    f"message_from_{origin}_most_over_wire_s": over_wire_s.max(),
                    f"messages_from_{origin}": len(delays.taken_s),
                }
        return figures


def run_trials(runs: dict[str, Run], peers: dict[str, Exam]) -> dict[str, dict[str, float]]:
    with ThreadPoolExecutor(len(runs) + len(peers)) as pool:
        trials = {name: pool.submit(time_peer, exam) for name, exam in peers.items()}
        for name, run in runs.items():
            trials[name] = pool.submit(run.send)
            wait([trials[name]], timeout=HEAD_START_S * len(run.patients))
    return {name: trials[name].result() for name in (*runs, *peers)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exam", nargs="?", type=Path, help="a folder of one exam (default: the phantom)")
    parser.add_argument("--pixel-size", type=float)
    parser.add_argument(
        "--lines",
        nargs="+",
        default=["lan", "satellite", "modem", "modem+chat"],
        help="+chat adds messages and a request for detail; +queue sends it for five patients at once",
    )
    parser.add_argument("--phantom", action="store_true", help="also send the phantom over the modem")
    parser.add_argument(
        "--films", nargs="+", default=[], metavar="FILE[=MM]", help="also send each alone over the modem"
    )
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--json", action="store_true", help="the default")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        folder, port = Path(scratch), free_port()
        paths = find_files([arguments.exam]) if arguments.exam else write_exam(folder / "exam")
        exam = Exam(paths, arguments.pixel_size, folder)
        films = {
            Path(file).name: Exam([Path(file)], float(size) if size else None, folder)
            for file, _, size in (each.partition("=") for each in arguments.films)
        }
        others = {"phantom": Exam(write_exam(folder / "phantom"), None, folder)} if arguments.phantom else {}
        others |= films
        peers = {"peer": exam} | {f"{name} peer": each for name, each in others.items()}
        if arguments.no_peer or not system_program("storescu"):
            peers = {}
        with Hub(folder / "hub") as hub, serving_hub(hub.folder, port):
            hub.accounts.add(name="reader", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
            centre = Centre(hub, port, HubClient(meet(hub.workstation_code(f"127.0.0.1:{port}"))), folder)
            centre.reader.sign_in("reader", PASSWORD)
            runs = {name: Run(centre, exam, name) for name in arguments.lines}
            whole = next((run for run in runs.values() if run.last is Stage.COMPLETE), None)
            runs |= {name: Run(centre, each, "modem") for name, each in others.items()}
            time.sleep(2)  # a hub is up long before a clinic calls
            results = run_trials(runs, peers)
            if whole:
                results["fidelity"] = whole.fidelity()
            if arguments.phantom:
                results["phantom"] |= runs["phantom"].fidelity()
    for peer in peers:
        if ours := results.get("modem" if peer == "peer" else peer.removesuffix(" peer")):
            ours["readable_times_sooner"] = results[peer]["complete_s"] / ours["readable_s"]
    if films and peers:
        median = float(np.median([results[name]["readable_times_sooner"] for name in films]))
        results["films"] = {"median_readable_times_sooner": median}
    results["machine"] = {"cores": os.cpu_count() or 1}
    rounded = {name: {key: round(float(v), 3) for key, v in row.items()} for name, row in results.items()}
    print(json.dumps(rounded, indent=1))


if __name__ == "__main__":
    main()

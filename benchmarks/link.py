"""Time to each stage over an emulated line, beside a plain DICOM transfer of the same films.

The hub and `spoke send` are real processes, timed from outside. The peer is DCMTK's `storescu`
sending to `storescp` over a line of its own.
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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import sqlalchemy as sa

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
from telemammo.link_emulator import LineSpeed, LinkEmulator
from telemammo.phantom import write_exam
from tests.support.servers import PASSWORD, TELEMAMMO, free_port, serving, serving_hub, system_program

REGION_MM = 13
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


def time_peer(files: list[Path], speed: LineSpeed, folder: Path) -> float:
    """Its files are compressed beforehand, which ours are not."""
    port = free_port()
    receiver = [
        system_program("storescp"),
        "--accept-all",
        *PATIENT,
        "--quiet",
        "--output-directory",
        str(folder),
        str(port),
    ]
    with serving(receiver, port), LinkEmulator(speed, port) as line:
        start = time.monotonic()
        subprocess.run(
            [
                system_program("storescu"),
                "--required",
                *PATIENT,
                "--propose-j2k-lossy",
                "127.0.0.1",
                str(line.port),
                *files,
            ],
            check=True,
        )
        return time.monotonic() - start


class Run:
    """One `spoke send`, watched from a reader's seat."""

    def __init__(self, hub: Hub, port: int, speed: LineSpeed, folder: Path) -> None:
        self.hub, self.port, self.speed = hub, port, speed
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.times: dict[str, float] = {}
        self.delays: dict[Origin, list[float]] = {Origin.CLINIC: [], Origin.READER: []}
        self.sent_at: dict[str, float] = {}
        self.case_id = ""
        self.peak_mb = 0.0
        self.over = threading.Event()

    def send(
        self, reader: HubClient, paths: list[Path], options: list[str], interact: bool
    ) -> dict[str, float]:
        with LinkEmulator(self.speed, self.port) as line, Clinic(self.folder) as clinic:
            clinic.enrol(str(self.hub.invite_site(self.folder.name, line.url)))
            time.sleep(2 * self.speed.round_trip_s)
            before, seq = line.up.carried_bytes, reader.worklist().seq
            command = [
                *TELEMAMMO,
                "spoke",
                "send",
                *map(str, paths),
                "--patient-id",
                "1",
                "--data",
                str(self.folder),
            ]
            self.start = time.monotonic()
            with (
                subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL) as spoke,
                ThreadPoolExecutor() as pool,
            ):
                chores = [pool.submit(self._watch_memory, psutil.Process(spoke.pid))]
                if interact:
                    chores += [
                        pool.submit(self._chat, reader, clinic),
                        pool.submit(self._ask_for_detail, reader),
                    ]
                try:
                    while spoke.poll() is None or not {"complete_s", "cad_s"} <= set(self.times):
                        assert not spoke.returncode, "spoke send failed"
                        seq = self._watch(reader, seq)
                finally:
                    self.over.set()
                for chore in chores:
                    chore.result()
            return (
                self.times
                | self._line_figures(line, before)
                | self._chat_figures()
                | {"memory_mb": self.peak_mb}
            )

    def _watch(self, reader: HubClient, seq: int) -> int:
        update = reader.updates(seq, wait_s=0.5)
        now = time.monotonic()
        for event in update.events:
            self.times.setdefault("first_part_s", now - self.start)
            if isinstance(event.fact, events.Message) and event.origin is Origin.CLINIC:
                self.delays[Origin.CLINIC].append(now - self.sent_at[event.fact.text])
            if isinstance(event.fact, events.LayerStored) and event.fact.picture in self.sent_at:
                name = "region_lossless_s" if event.fact.received.lossless else "region_s"
                self.times[name] = now - self.sent_at[event.fact.picture]
        for case in update.cases:
            self.case_id = case.id
            reached = [
                stage
                for stage in (Stage.FIRST_LOOK, Stage.PREVIEW, Stage.COMPLETE)
                if case.transfer.reaches(stage)
            ]
            for name in [*reached, *(["cad"] if case.images and case.cad is not CadState.RUNNING else [])]:
                self.times.setdefault(f"{name}_s", now - self.start)
        return update.seq

    def _chat(self, reader: HubClient, clinic: Clinic) -> None:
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
            asked_at = time.monotonic()
            event = reader.act(self.case_id, Action(fact=events.Message(text="Yes, I am looking at it now.")))
            while event.id not in clinic.case(self.case_id).unseen:
                time.sleep(0.02)
            self.delays[Origin.READER].append(time.monotonic() - asked_at)

    def _ask_for_detail(self, reader: HubClient) -> None:
        while "preview_s" not in self.times and not self.over.wait(0.2):
            pass
        time.sleep(4)  # for the last messages
        image = reader.case(self.case_id).current_images[0]
        half = REGION_MM / 2 / (image.spacing.row_mm if image.spacing else 0.05)
        x, y = image.breast.x + image.breast.width / 2, image.breast.y + image.breast.height / 2
        box = Box.clipped(x - half, y - half, x + half, y + half, image.shape)
        region = Region(id=new_id(), image=image.id, box=box, purpose=Purpose.REQUEST)
        self.sent_at[region.id] = time.monotonic()
        reader.act(self.case_id, Action(fact=events.RegionAdded(region=region)))

    def _watch_memory(self, spoke: psutil.Process) -> None:
        while not self.over.wait(0.1):
            with contextlib.suppress(psutil.Error):
                resident = sum(each.memory_info().rss for each in [spoke, *spoke.children()])
                self.peak_mb = max(self.peak_mb, resident / 1e6)

    def _line_figures(self, line: LinkEmulator, before: int) -> dict[str, float]:
        """The handshake ends when the hub accepts the link. Overhead is every byte that is not a picture's."""
        connected = self._connected_at() - time.time() + time.monotonic()
        pictures = sa.select(sa.func.sum(parts.c.size)).where(
            parts.c.case_id == self.case_id, parts.c.layer >= 0
        )
        with self.hub.database.read() as connection:
            picture_bytes = connection.scalar(pictures)
        return {
            "busy": line.up.busy_share(
                connected + self.speed.round_trip_s / 2, self.start + self.times["complete_s"]
            ),
            "overhead": (line.up.carried_bytes - before) / picture_bytes - 1,
            "picture_bytes": picture_bytes,
        }

    def _connected_at(self) -> float:
        with self.hub.database.read() as connection:
            return connection.scalar(sa.text("SELECT max(at) FROM events WHERE kind = 'connected'"))

    def _chat_figures(self) -> dict[str, float]:
        figures = {}
        for origin, delays in self.delays.items():
            if delays:
                figures |= {
                    f"message_from_{origin}_p95_s": np.percentile(delays, 95),
                    f"messages_from_{origin}": len(delays),
                }
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exam", nargs="?", type=Path, help="a folder of one exam (default: the phantom)")
    parser.add_argument("--pixel-size", type=float)
    parser.add_argument(
        "--lines",
        nargs="+",
        default=["modem", "modem+chat", "satellite", "lan"],
        help="+chat adds messages and a request for detail",
    )
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    options = ["--pixel-size", str(arguments.pixel_size)] if arguments.pixel_size else []
    results: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as beside:
        folder, port = Path(scratch), free_port()
        paths = find_files([arguments.exam]) if arguments.exam else write_exam(folder / "phantom")
        sources = [read_source(path, arguments.pixel_size) for path in paths]
        codestreams, one_shot_db = zip(*map(one_shot, sources), strict=True)
        peer = None
        if not arguments.no_peer and system_program("storescu"):
            # It waits on its own line and uses no processor to speak of, so it can run at the same time.
            peer = beside.submit(
                time_peer, write_peer_files(sources, codestreams, folder), LineSpeed.named("modem"), folder
            )
        with Hub(folder / "hub") as hub, serving_hub(hub.folder, port):
            hub.accounts.add(name="reader", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
            reader = HubClient(meet(hub.workstation_code(f"127.0.0.1:{port}")))
            reader.sign_in("reader", PASSWORD)
            time.sleep(2)  # a hub is up long before a clinic calls
            for name in arguments.lines:
                run = Run(hub, port, LineSpeed.named(name.removesuffix("+chat")), folder)
                results[name] = run.send(reader, paths, options, interact=name.endswith("+chat"))
            case = reader.case(run.case_id)
            ours_db = {image.label: case.tissue_psnr_db[image.id] for image in case.current_images}
            losses = [
                reference - ours_db[source.mammogram.label]
                for source, reference in zip(sources, one_shot_db, strict=True)
            ]
            results["fidelity"] = {
                "tissue_psnr_db": np.mean(list(ours_db.values())),
                "most_lost_db": max(losses),
            }
        if peer:
            results["peer"] = {"complete_s": peer.result()}
    results["machine"] = {"cores": os.cpu_count() or 1}
    print(
        json.dumps(
            {
                name: {key: round(float(value), 3) for key, value in figures.items()}
                for name, figures in results.items()
            },
            indent=1,
        )
    )


if __name__ == "__main__":
    main()

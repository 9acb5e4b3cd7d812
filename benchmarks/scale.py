"""Everyday actions on a small outbox or archive and on a very large one, in milliseconds."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.follow_up import lists
from benchmarks.timing import median_ms, print_side_by_side
from shared.cases import events
from shared.cases.events import Presence
from spoke.intake.files import SendOptions, queue_files
from spoke.link.schedule import Schedule
from spoke.service.runner import Service
from spoke.store.outbox import Priority
from telemammo.phantom import write_exam
from tests.support.rig import Rig, wait_for
from tests.support.servers import TELEMAMMO


def backlog(rig: Rig, cases: int) -> dict[str, float]:
    """Cases queued and compressed while the hub is down, then sent over loopback."""
    clinic = rig.clinic(f"backlog of {cases}", sending=False)
    rig.stop_hub()
    with Service(clinic, with_originals=False):
        for number in range(cases):
            case_id = rig.queue(clinic, rig.exam(3.0)[:1], str(number), presence=Presence.WAITING)
        wait_for(lambda: clinic.case(case_id).tissue_psnr_db, 600)
    exams = iter([rig.exam(3.0)[:1] for _ in range(5)])
    with clinic.database.read() as connection:
        figures = {
            "choose the next part": median_ms(lambda: Schedule().next(connection, (), Priority.PRIOR, 0))
        }
    figures["queue a case"] = median_ms(lambda: queue_files(clinic, next(exams), SendOptions("another")))
    figures["show progress"] = median_ms(lambda: clinic.progress(case_id))
    rig.start_hub()
    with Service(clinic, with_originals=False):
        figures["send, per case"] = round(median_ms(lambda: wait_for(clinic.is_idle, 1800), 1) / cases, 1)
    return figures


def conversation(rig: Rig, messages: int) -> dict[str, float]:
    """One case's messages, queued offline and then delivered."""
    clinic, reader = rig.clinic(f"chat of {messages}", sending=False), rig.reader(f"reader of {messages}")
    case_id = rig.queue(clinic, rig.exam(3.0)[:1])

    def say() -> None:
        clinic.exams.say(case_id, events.Message(text="Is the left MLO good enough?"))

    for _ in range(messages):
        say()
    figures = {"queue a message": median_ms(say)}
    with Service(clinic, with_originals=False):
        figures["send, per message"] = round(
            median_ms(lambda: wait_for(clinic.is_idle, 1800), 1) / messages, 1
        )
        wait_for(lambda: clinic.history(case_id)[-1].seq)
    return figures | {
        "the clinic's history": median_ms(lambda: clinic.history(case_id)),
        "the reader's history": median_ms(lambda: reader.events(case_id)),
    }


def exam(rig: Rig, images: int) -> dict[str, float]:
    """Commands on one case of 100 µm films, CAD included, per image."""
    clinic, folder = rig.clinic(f"exam of {images}", sending=False), rig.folder / f"films-{images}"
    for seed in range(images // 4):
        for path in write_exam(folder, 0.1, 1000 + images + seed):
            path.rename(path.with_stem(f"{seed} {path.stem}"))

    def per_image_ms(*arguments: object) -> float:
        command = [*TELEMAMMO, *map(str, arguments)]
        return round(median_ms(lambda: subprocess.run(command, check=True, capture_output=True), 1) / images)

    figures = {
        "spoke send": per_image_ms("spoke", "send", folder, "--patient-id", "1", "--data", clinic.folder)
    }
    case_id = rig.hub.cases.every_case()[-1].id
    return figures | {
        "hub export": per_image_ms("hub", "export", case_id, folder / "out", "--data", rig.hub.folder),
        "spoke bundle": per_image_ms("spoke", "bundle", folder / "stick", "--data", clinic.folder),
        "hub import": per_image_ms("hub", "import", folder / "stick", "--data", rig.hub.folder),
    }


TRIALS = {
    "backlog": (backlog, 5, 500),
    "conversation": (conversation, 50, 5000),
    "exam": (exam, 4, 40),
    "lists": (lists, 365, 100_000),
}


def main() -> None:
    for name in sys.argv[1:] or TRIALS:
        trial, *sizes = TRIALS[name]
        with tempfile.TemporaryDirectory() as scratch:
            rig = Rig(Path(scratch))
            try:
                print_side_by_side({f"{name} of {size}": trial(rig, size) for size in sizes})
            finally:
                rig.close()


if __name__ == "__main__":
    main()

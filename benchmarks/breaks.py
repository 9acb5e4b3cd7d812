"""What a break costs on the modem line: the bytes sent beyond an unbroken transfer's, new handshake included."""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from spoke.intake.files import SendOptions, queue_files
from telemammo.link_emulator import MODEM
from telemammo.phantom import write_exam
from tests.support.rig import wait_for
from tests.support.world import World

# Within the two largest layers of a 100 kB image, at no round number of seconds.
BREAK_AT_BYTES = (51_000, 67_500, 96_000)


def bytes_to_complete(world: World, seed: int, fault: Callable[[], object] | None, at_bytes: int) -> int:
    (site,) = world.sites
    wait_for(lambda: site.clinic.line().connected)
    before = site.line.up.carried_bytes
    film = write_exam(world.folder / f"exam-{seed}", 0.4, seed)[:1]
    case_id = queue_files(site.clinic, film, SendOptions(str(seed))).id
    if fault:
        wait_for(lambda: site.line.up.carried_bytes - before > at_bytes)
        fault()
    while not site.clinic.progress(case_id).done:
        time.sleep(0.2)
    return site.line.up.carried_bytes - before


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        world = World(Path(scratch), sites=1, seed=0, speed=MODEM)
        with world.stack:
            seeds = iter(range(100))
            unbroken = bytes_to_complete(world, next(seeds), None, 0)
            costs = {
                fault.__name__: [
                    bytes_to_complete(world, next(seeds), fault, at) - unbroken for at in BREAK_AT_BYTES
                ]
                for fault in (world.drop, world.kill_spoke, world.kill_hub)
            }
    print(json.dumps(costs))


if __name__ == "__main__":
    main()

"""`telemammo`, with its time of day moved by the seconds that a file holds: `skewed FILE ARGUMENTS...`."""

import sys
import threading
import time
from pathlib import Path

import time_machine

from telemammo.cli import main


def follow(file):
    offset_s = 0
    with time_machine.travel(time.time()) as traveller:
        while True:
            wanted_s = int(file.read_text())
            traveller.shift(wanted_s - offset_s)
            offset_s = wanted_s
            time.sleep(0.2)


if __name__ == "__main__":
    threading.Thread(target=follow, args=(Path(sys.argv.pop(1)),), daemon=True).start()
    main()

"""Real servers on loopback, for benchmarks and tests."""

import contextlib
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

TELEMAMMO = [sys.executable, "-m", "telemammo"]
PASSWORD = "benchmark only"


def system_program(name: str) -> str | None:
    """Not one in a Python environment, where pynetdicom installs namesakes of DCMTK's."""
    return shutil.which(name, path="/usr/bin:/usr/sbin:/usr/local/bin:/opt/homebrew/bin")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(command: list[str], port: int) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


def serving_hub(folder: Path, port: int) -> contextlib.AbstractContextManager[subprocess.Popen]:
    return serving(
        [*TELEMAMMO, "hub", "serve", "--host=127.0.0.1", f"--port={port}", f"--data={folder}"], port
    )

"""The built installer, run in a Wine prefix of its own on a virtual screen."""

import os
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from shared import VERSION
from tests.support.rig import Rig, wait_for

PATIENCE_S = 600
HERE = Path(__file__).parent
SETUP = HERE.parents[1] / "dist" / f"telemammo-{VERSION}-setup.exe"
# Wine 8's own C runtime lacks functions that NumPy calls, so Microsoft's, which comes with Python, is used.
LIBRARIES = "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=d;mscms=n;ucrtbase=n,b"


class Wine:
    def __init__(self, prefix, display):
        self.drive, self.display = prefix / "drive_c", display
        self.program = self.drive / "Program Files" / "telemammo"
        self.menu = self.drive / "ProgramData/Microsoft/Windows/Start Menu/Programs/telemammo"
        inherited = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "USER")}
        own = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": LIBRARIES}
        self._environment = inherited | own | {"DISPLAY": display, "LANG": "C.UTF-8"}

    @property
    def data(self):
        (local,) = self.drive.glob("users/*/AppData/Local")
        return local / "telemammo"

    def host(self, *command, check=True):
        """Python under Wine needs pipes. Wine's own services keep them open, so their end is not waited for."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(list(map(str, command)), env=self._environment, **pipes) as process:
            os.set_blocking(process.stdout.fileno(), False)
            chunks = []

            def has_ended():
                status = process.poll()
                chunks.append(process.stdout.read() or b"")
                return status is not None

            try:
                wait_for(has_ended, PATIENCE_S)
            finally:
                process.kill()
        text = b"".join(chunks).decode(errors="replace")
        assert not (check and process.returncode), text
        return text

    def run(self, *command, check=True):
        return self.host("wine", *command, check=check)

    def telemammo(self, *arguments):
        return self.run(
            "cmd", "/c", r"C:\Program Files\telemammo\telemammo.cmd", *map(_as_windows, arguments)
        )

    def script(self, name, *arguments):
        """Run a script of windows/ in the installed Python."""
        python = self.program / "runtime" / "python.exe"
        return self.run(python, "-I", *map(_as_windows, (HERE / "windows" / name, *arguments)))

    def launch(self, *arguments):
        """Start the launcher as Windows would, and leave it running."""
        command = self.program / "runtime" / "pythonw.exe", "-I", self.program / "launcher.py", *arguments
        self.run("start", *map(_as_windows, command))

    def senders(self):
        """The ids of the `spoke run` processes under Wine."""
        return [
            process.pid
            for process in psutil.process_iter(["cmdline"])
            if "telemammo spoke run" in " ".join(process.info["cmdline"] or ())
            and "python.exe" in process.info["cmdline"][0]
        ]

    def install(self):
        self.run(SETUP, "/S")

    def switch_off(self):
        self.host("wineserver", "-k", check=False)
        self.host("wineserver", "-w")

    def restart(self):
        """Wine then runs what is to start at sign-in."""
        self.switch_off()
        self.run("wineboot")


def _as_windows(argument):
    if not isinstance(argument, Path):
        return argument
    _, is_on_c, rest = str(argument).partition("/drive_c")
    return (f"C:{rest}" if is_on_c else f"Z:{argument}").replace("/", "\\")


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    screen = ["Xvfb", "-noreset", "-displayfd", "1", "-screen", "0", "1600x1000x24"]
    with subprocess.Popen(screen, stdout=subprocess.PIPE, text=True) as server:
        wine = Wine(tmp_path_factory.mktemp("wine"), f":{server.stdout.readline().strip()}")
        try:
            wine.run("winecfg", "-v", "win10")
            for source in (HERE / "wine_gaps").glob("*.c"):
                library = wine.drive / "windows" / "system32" / f"{source.stem}.dll"
                wine.host("x86_64-w64-mingw32-gcc", "-shared", "-o", library, source)
            wine.install()
            yield wine
        finally:
            wine.switch_off()
            server.terminate()


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path)) as rig:
        yield rig

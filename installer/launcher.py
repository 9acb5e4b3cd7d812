"""What the Windows installer's shortcuts and start-up entries run. None of it opens a console.

The sender starts twice. At boot it runs with no password, and so cannot open network shares. It gives way to the
one that starts when its user signs in.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import wintypes
from pathlib import Path
from xml.sax.saxutils import escape

import platformdirs
import psutil
from filelock import FileLock, Timeout

_RUNTIME = Path(sys.executable).parent
_TELEMAMMO = [str(_RUNTIME / "python.exe"), "-I", "-m", "telemammo"]
_LAUNCHER = [str(_RUNTIME / "pythonw.exe"), "-I", __file__]
_RESTART_S = 15
_MAX_LOG_BYTES = 5_000_000
_ERROR_ICON = 0x10
_QUERY_END_AND_WAIT = 0x0010_1001  # PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_TERMINATE | SYNCHRONIZE
_TASK = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><BootTrigger><Enabled>true</Enabled></BootTrigger></Triggers>
  <Principals><Principal id="User"><UserId>{user}</UserId><LogonType>S4U</LogonType></Principal></Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="User"><Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec></Actions>
</Task>
"""


def main(command: str, home: str = "") -> None:
    """`home` holds the user's data folders. The boot task is told it, since it may have no profile to ask."""
    folder = Path(home) if home else platformdirs.user_data_path("telemammo", appauthor=False)
    folder.mkdir(parents=True, exist_ok=True)
    signed_in = FileLock(folder / "signed-in.lock", timeout=3)
    match command:
        case "station":
            subprocess.Popen([*_LAUNCHER, "sender"])
            _open_window(folder / "station.log", "spoke", "station")
        case "workstation":
            _open_window(folder / "workstation.log", "read")
        case "sender":
            with suppress(Timeout), signed_in:
                _keep_sending(folder, gives_way=lambda: False)
        case "boot":
            _keep_sending(folder, gives_way=lambda: _is_held(signed_in))
        case "add-boot-task":
            _add_boot_task(folder)
        case "stop":
            _stop_all()


def _start(log: Path, *arguments: str) -> subprocess.Popen:
    with log.open("wb" if log.exists() and log.stat().st_size > _MAX_LOG_BYTES else "ab") as file:
        return subprocess.Popen(
            [*_TELEMAMMO, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )


def _open_window(log: Path, *arguments: str) -> None:
    log.write_bytes(b"")
    if _start(log, *arguments).wait():
        last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
        ctypes.windll.user32.MessageBoxW(None, f"{last_words}\n\nSee {log}.", "telemammo", _ERROR_ICON)


def _keep_sending(folder: Path, gives_way: Callable[[], bool]) -> None:
    """For ever, from when the user first opens the station."""
    while True:
        if (folder / "spoke" / "spoke.sqlite").exists() and not gives_way():
            sender = _start(folder / "sender.log", "spoke", "run", "--data", str(folder / "spoke"))
            while sender.poll() is None and not gives_way():
                time.sleep(2)
            sender.kill()
        time.sleep(_RESTART_S)


def _is_held(lock: FileLock) -> bool:
    with suppress(Timeout), lock.acquire(timeout=0):
        return False
    return True


def _add_boot_task(folder: Path) -> None:
    fields = {
        "user": rf"{os.environ['USERDOMAIN']}\{os.environ['USERNAME']}",
        "program": f'"{_LAUNCHER[0]}"',
        "arguments": subprocess.list2cmdline([*_LAUNCHER[1:], "boot", str(folder)]),
    }
    with tempfile.TemporaryDirectory() as scratch:
        task = Path(scratch, "task.xml")
        task.write_text(_TASK.format(**{name: escape(text) for name, text in fields.items()}), "utf-16")
        if status := _schtasks("/Create", "/F", "/XML", str(task)):
            sys.exit(status)
    _schtasks("/Run")


def _schtasks(action: str, *options: str) -> int:
    return subprocess.call(["schtasks", action, "/TN", "telemammo", *options])


def _stop_all() -> None:
    """End every other process of this installation, launchers first. What a spoke has queued survives that.

    psutil's way of finding a process's program does not work under Wine.
    """
    kernel = ctypes.WinDLL("kernel32")
    kernel.OpenProcess.restype = wintypes.HANDLE
    for program in ("pythonw.exe", "python.exe"):
        for pid in set(psutil.pids()) - {os.getpid()}:
            if process := wintypes.HANDLE(kernel.OpenProcess(_QUERY_END_AND_WAIT, False, pid)):
                path = ctypes.create_unicode_buffer(32_768)
                kernel.QueryFullProcessImageNameW(process, 0, path, ctypes.byref(wintypes.DWORD(len(path))))
                if Path(path.value) == _RUNTIME / program:
                    kernel.TerminateProcess(process, 1)
                    kernel.WaitForSingleObject(process, 30_000)
                kernel.CloseHandle(process)


if __name__ == "__main__":
    main(*sys.argv[1:])

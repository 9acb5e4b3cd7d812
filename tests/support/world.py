"""A hub and spokes as real processes, and the ways to hurt them."""

import math
import os
import random
import resource
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from hub.admin import backup
from hub.centre import OWNER, Hub
from shared.errors import UnreachableError
from shared.wire.api import Role
from shared.wire.trust import meet
from spoke.clinic import Clinic
from telemammo.link_emulator import LineSpeed, LinkEmulator
from tests.support.rig import PASSWORD, wait_for
from tests.support.servers import free_port

ROOT = Path(__file__).parents[2]
SPEED = LineSpeed(600_000, 600_000, 0.04)
READER = "Dr Okafor"


class Process:
    """One `telemammo` command, with a clock and a disk that can be made to fail."""

    def __init__(self, folder, *arguments):
        self.clock, self.log = folder.with_suffix(".clock"), folder.with_suffix(".log")
        self.command = [
            sys.executable,
            "-m",
            "tests.support.skewed",
            self.clock,
            *map(str, arguments),
            "--data",
            folder,
        ]
        self.set_clock(0)

    def start(self):
        """Returns once it is at work, so that the next fault has something to break."""
        environment = os.environ | {
            "TELEMAMMO_SILENCE_S": os.environ.get("TELEMAMMO_SILENCE_S", "3"),
            "TELEMAMMO_CAD": "false",
            "TMPDIR": str(self.log.parent),
        }
        with self.log.open("ab") as log:  # through a pipe, since a full disk is to spare the log
            self.process = subprocess.Popen(
                self.command,
                cwd=ROOT,
                bufsize=0,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            log.write(self.process.stdout.readline())
            self.writer = subprocess.Popen(["cat"], stdin=self.process.stdout, stdout=log)
        self.process.stdout.close()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.writer.wait()

    def set_clock(self, offset_s):
        self.clock.with_suffix(".next").write_text(f"{offset_s:+d}\n")
        self.clock.with_suffix(".next").replace(self.clock)

    def fill_disk(self, full):
        """No file can be written to, as the system itself enforces."""
        limit = 0 if full else resource.RLIM_INFINITY
        psutil.Process(self.process.pid).rlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))


class Site:
    """A clinic's line, and whichever computer it has now."""

    def __init__(self, world, name):
        self.world, self.name = world, name
        self.line = world.stack.enter_context(LinkEmulator(world.speed, world.port))
        self._doubted = False
        self.start(world.folder / name, enrol=True)
        world.stack.callback(self.stop)

    def start(self, folder, enrol=False):
        self.folder, self.clinic = folder, Clinic(folder)
        self.clinic.settings.cad = False
        if enrol:
            self.enrol(self.name)
        self.process = Process(folder, "spoke", "run")
        self.process.start()

    def stop(self):
        self.process.kill()
        self.clinic.close()

    def enrol(self, name):
        with self.world.open_hub() as hub:
            code = str(hub.invite_site(name, self.line.url))
        wait_for(lambda: attempt(self.clinic.enrol, code))

    def doubt(self):
        """Count nothing that the clinic says until it has compared itself with the hub on a new connection."""
        self._doubted = True

    def is_in_touch(self):
        line = self.clinic.line()
        if self._doubted and line.connected:
            self.line.cut()
        self._doubted = self._doubted and line.connected
        return line.has_history and not self._doubted


class World:
    def __init__(self, folder, sites, seed, speed=SPEED):
        self.speed = speed
        self.folder, self.stack, self.port = folder, ExitStack(), free_port()
        self.chance = random.Random(seed)
        self.people = threading.RLock()
        """Held by whoever uses the clinics, and by a fault that would have them down tools."""
        self.endings = []
        """Of the faults that last, each with the step at which it is due."""
        with Hub(folder / "hub") as hub:
            hub.accounts.add(name=READER, role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
            code = hub.workstation_code(f"127.0.0.1:{self.port}")
        self.hub = Process(folder / "hub", "hub", "serve", "--host", "127.0.0.1", "--port", self.port)
        self.hub.start()
        self.stack.callback(self.hub.kill)
        self.known_hub = wait_for(lambda: attempt(meet, code))
        self.sites = [Site(self, f"site-{number}") for number in range(sites)]
        self.back_up()

    def faults(self):
        """Each with how often it strikes. One that returns a function is over when that is called."""
        weights = {self.drop: 6, self.stall: 4, self.half_close: 4, self.flip_bit: 4, self.kill_spoke: 1.5}
        weights |= {self.kill_hub: 0.7, self.fill_disk: 2, self.restore_hub: 0.3}
        return weights | {self.jump_clock: 2}

    def drop(self):
        self.chance.choice(self.sites).line.cut()

    def stall(self):
        direction = self._direction()
        direction.meddle = lambda data: b""
        return lambda: setattr(direction, "meddle", bytes)

    def half_close(self):
        self._direction().meddle_once(lambda data: None)

    def flip_bit(self):
        where, bit = self.chance.random(), 1 << self.chance.randrange(8)

        def flip(data):
            at = int(where * len(data))
            return data[:at] + bytes([data[at] ^ bit]) + data[at + 1 :]

        self._direction().meddle_once(flip)

    def kill_spoke(self):
        process = self.chance.choice(self.sites).process
        process.kill()
        process.start()

    def kill_hub(self):
        self.hub.kill()
        self.hub.start()

    def fill_disk(self):
        process = self._process()
        process.fill_disk(True)
        return lambda: process.process.poll() is None and process.fill_disk(False)

    def jump_clock(self):
        self._process().set_clock(self.chance.choice([0, 90, -90, 7200, -7200, 400 * 86_400, -400 * 86_400]))

    def restore_hub(self, then=lambda: None):
        """To the last backup. The next is taken a little later, while the hub runs."""
        self.hub.kill()
        shutil.rmtree(self.folder / "hub")
        backup.restore(self.folder / "backup", self.folder / "hub")
        then()
        for site in self.sites:
            site.doubt()
        self.hub.start()
        return self.back_up

    def back_up(self):
        with self.open_hub() as hub:
            backup.back_up(hub, self.folder / "backup")

    def open_hub(self):
        return Hub(self.folder / "hub")

    def end_faults(self, due_by=math.inf):
        due = [each for each in self.endings if each[0] <= due_by]
        self.endings = [each for each in self.endings if each[0] > due_by]
        for _, ending in due:
            ending()

    @contextmanager
    def undisturbed(self):
        """While an admin is at work, no other fault strikes and nobody sends anything new."""
        with self.people:
            self.end_faults()
            for process in self.processes:
                process.set_clock(0)
            self.revive()
            yield

    def revive(self):
        """As a service manager would, for a process that a full disk has stopped."""
        for process in self.processes:
            if process.process.poll() is not None:
                process.kill()
                process.start()

    def let_lines_recover(self):
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline and not all(site.clinic.line().connected for site in self.sites):
            time.sleep(0.1)

    @property
    def processes(self):
        return [self.hub, *(site.process for site in self.sites)]

    def _direction(self):
        line = self.chance.choice(self.sites).line
        return self.chance.choice([line.up, line.down])

    def _process(self):
        return self.chance.choice(self.processes)


def attempt(call, *arguments):
    try:
        return call(*arguments)
    except UnreachableError:
        return None

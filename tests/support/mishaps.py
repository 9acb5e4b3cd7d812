"""What befalls stored data and whole computers in a `World`, each with what its admin would then do."""

import contextlib
import itertools
import resource
import subprocess

import psutil
import pytest

from hub.admin import alerts, checks
from hub.admin.bundle import import_bundle
from hub.cases import event_log
from hub.centre import Hub
from shared.cases.events import UnknownPayload
from shared.errors import InputError, UnreachableError
from shared.runtime.database import DamagedDatabaseError
from spoke.cli.repair import repair
from spoke.service.bundle import write_bundles
from spoke.store.outbox import Priority
from tests.support import damage
from tests.support.rig import wait_for
from tests.support.world import Process, attempt

PATIENCE_S = 900  # only there to end a run that has hung
_FACTS_ON_THEIR_WAY = (
    f"SELECT count(*) FROM parts WHERE awaited_event > '' AND picture_id IS NULL AND tier <= {Priority.PRIOR}"
)


class Mishaps:
    def __init__(self, world):
        self.world, self.chance = world, world.chance
        self.numbers = itertools.count()

    def faults(self):
        """As `World.faults`."""
        weights = {self.rot_hub_layer: 1.5, self.lose_hub_layer: 0.5, self.rot_backup: 0.5, self.verify: 0.5}
        weights |= {self.rot_outbox: 0.7, self.rot_original: 0.7, self.lose_original: 0.5}
        weights |= {self.unmount_archive: 0.5, self.lack_memory: 0.7, self.log_unknown_kind: 0.5}
        slow = (self.rot_hub_database, self.restore_then_import, self.rot_spoke_database)
        return weights | dict.fromkeys(
            (*slow, self.replace_computer, self.enrol_elsewhere, self.copy_computer), 0.15
        )

    def rot_hub_layer(self):
        self._hurt(self.world.folder / "hub" / "archive", damage.flip_bit)

    def lose_hub_layer(self):
        self._hurt(self.world.folder / "hub" / "archive", lambda path: path.unlink())

    def rot_backup(self):
        self._hurt(self.world.folder / "backup" / "archive", damage.flip_bit)
        return self.world.back_up

    def verify(self):
        with self.world.open_hub() as hub:
            checks.verify(hub.database, hub.archive)

    def rot_outbox(self):
        clinic = self._site().clinic
        layer = "picture_id > '' AND step > 0"
        damage.spoil_part(clinic, f"{layer} AND hub_number IS NULL") or damage.spoil_part(
            clinic, f"{layer} AND seq % 7 = {self.chance.randrange(7)}"
        )

    def rot_original(self):
        self._hurt(self._site().clinic.store.blobs.root, lambda path: damage.zero(path, 8000, 16_000))

    def lose_original(self):
        self._hurt(self._site().clinic.store.blobs.root, lambda path: path.unlink())

    def unmount_archive(self):
        archive, away = (
            self.world.folder / "hub" / "archive",
            self.world.folder / f"share-{next(self.numbers)}",
        )
        with contextlib.suppress(FileNotFoundError):
            archive.rename(away)

        def mount():
            for path in away.glob("*/*"):
                (place := archive / path.relative_to(away)).parent.mkdir(parents=True, exist_ok=True)
                path.replace(place)
            archive.mkdir(exist_ok=True)

        return mount

    def lack_memory(self):
        """The process and its workers can get no more, as the system itself enforces."""
        process = self.chance.choice(self.world.processes)

        def limit(is_short):
            with contextlib.suppress(psutil.NoSuchProcess):
                main = psutil.Process(process.process.pid)
                for each in (main, *main.children()):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        most = each.memory_info().vms if is_short else resource.RLIM_INFINITY
                        each.rlimit(resource.RLIMIT_AS, (most, resource.RLIM_INFINITY))

        limit(True)
        return lambda: limit(False)

    def log_unknown_kind(self):
        """As the hub of a later release would."""
        with self.world.open_hub() as hub:
            for case in hub.cases.every_case()[-1:]:
                with hub.database.write() as connection:
                    fact = UnknownPayload(kind="from_a_later_release", detail=[1, 2])
                    event_log.append(connection, event_log.new_event(fact, case=case.id))

    def rot_hub_database(self):
        world = self.world
        with world.undisturbed():
            world.hub.kill()
            damage.zero_page(
                world.folder / "hub" / "hub.sqlite", self.chance.choice(["events", "parts", "calls"])
            )
            with contextlib.suppress(DamagedDatabaseError), world.open_hub() as hub:
                assert checks.verify(hub.database, hub.archive).problems
            with pytest.raises(DamagedDatabaseError):
                world.back_up()
            return world.restore_hub()

    def restore_then_import(self):
        with self.world.undisturbed():
            stick = self.write_stick(self._site())
            return self.world.restore_hub(then=lambda: self.import_stick(stick))

    def rot_spoke_database(self):
        site, table = self._site(), self.chance.choice([None, "cases", "events", "parts", "bodies", "films"])
        with self._at_rest(site):
            site.stop()
            if table:
                damage.zero_page(site.folder / "spoke.sqlite", table)
            else:
                damage.zero(site.folder / "spoke.sqlite", 0, 16_000)
            wait_for(lambda: attempt(lambda: list(repair(site.folder))), PATIENCE_S)
            site.start(site.folder)

    def replace_computer(self):
        """The old computer leaves only a stick, which is imported later."""
        site = self._site()
        with self._at_rest(site):
            stick = self.write_stick(site)
            site.stop()
            site.start(self.world.folder / f"{site.name}-{next(self.numbers)}", enrol=True)
            wait_for(lambda: self.world.revive() or site.clinic.line().has_history, PATIENCE_S)
            self.world.back_up()
        return lambda: self.import_stick(stick)

    def enrol_elsewhere(self):
        site = self._site()
        with self.world.undisturbed():
            site.enrol("mistyped")
            with self.world.open_hub() as hub:
                wait_for(lambda: self.world.revive() or hub.sites.named("mistyped").online, PATIENCE_S)
            site.enrol(site.name)
            self.world.back_up()

    def copy_computer(self):
        """A copy of a data folder runs beside the real one until the hub warns of it."""
        site, world = self._site(), self.world
        with self._at_rest(site):
            site.process.kill()
            # In another process: closing one of SQLite's files here would drop this one's locks on it.
            folder = world.folder / f"copy-{next(self.numbers)}"
            subprocess.run(["cp", "-a", site.folder, folder], check=True)
            copy = Process(folder, "spoke", "run")
            with contextlib.ExitStack() as stack:
                site.process.start()
                copy.start()
                stack.callback(copy.kill)
                hub = stack.enter_context(world.open_hub())
                wait_for(lambda: any(alert.kind == "credential" for alert in alerts.current(hub)), PATIENCE_S)

    def write_stick(self, site):
        return list(write_bundles(site.clinic, self.world.folder / f"stick-{next(self.numbers)}"))

    def import_stick(self, paths):
        """A part that cannot be taken yet is still with its clinic."""
        with Hub(self.world.folder / "hub") as hub:
            for path in paths:
                with contextlib.suppress(InputError, UnreachableError, OSError):
                    import_bundle(hub.database, hub.archive, path)

    @contextlib.contextmanager
    def _at_rest(self, site):
        """What a clinic has said and not sent goes with its database, so nothing is said for a while."""

        def has_said_all():
            self.world.revive()
            with site.clinic.database.read() as connection:
                return site.is_in_touch() and not connection.exec_driver_sql(_FACTS_ON_THEIR_WAY).scalar()

        with self.world.undisturbed():
            site.doubt()
            wait_for(has_said_all, PATIENCE_S)
            yield

    def _hurt(self, folder, harm):
        """One of the newest files, most often: those are of cases on their way."""
        with contextlib.suppress(FileNotFoundError, IndexError):
            files = [path for path in folder.glob("*/*") if path.suffix in ("", ".jls")]
            files.sort(key=lambda path: path.stat().st_mtime)
            harm(self.chance.choice(files[self.chance.choice([0, -6, -6]) :]))

    def _site(self):
        return self.chance.choice(self.world.sites)

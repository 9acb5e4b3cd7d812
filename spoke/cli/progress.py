"""Following a case in the terminal."""

import time
from collections.abc import Callable

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from shared.cases import formatting
from shared.cases.events import CadState
from shared.errors import RefusedError, SignInError
from shared.imaging.pictures import Stage
from spoke.clinic import Clinic
from spoke.service.runner import Service

_POLL_S = 0.05


def wait_for_hub(clinic: Clinic, service: Service, with_history: bool = False) -> str:
    """Wait until the clinic's cases have been compared with the hub's. Return what prevents that, if anything."""
    while True:
        line = clinic.line()
        if line.has_history if with_history else line.compared:
            return ""
        if line.problem:
            return line.problem
        service.pause(_POLL_S)


def watch_case(
    clinic: Clinic,
    case_id: str,
    started_at: float,
    pause: Callable[[float], object] = time.sleep,
    until_release: bool = False,
) -> None:
    """Show progress, and the time to each stage from `started_at` on the monotonic clock, until the case is done.

    With `until_release`, stop as soon as the hub has all that releasing the patient needs.
    """
    console = Console(markup=False, highlight=False, soft_wrap=True)
    said: set[str] = set()

    def say_once(text: str) -> None:
        if text not in said:
            said.add(text)
            console.print(f"{time.monotonic() - started_at:6.1f} s  {text}")

    columns = (BarColumn(), TextColumn("{task.description}", markup=False))
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=4
    ) as bar:
        task, total, is_known = bar.add_task(""), 1, False
        while True:
            progress, line = clinic.progress(case_id), clinic.line()
            summary = progress.summary
            # Until the two ends have compared, a hub that was restored may lack what it once confirmed.
            is_known |= line.compared
            if progress.other_site:
                raise RefusedError(
                    f"Case {case_id} was made for {progress.other_site}."
                    f" To send it to this site instead, run `telemammo spoke move {case_id}`."
                )
            if is_known and progress.blockers and not (progress.is_moving or progress.done):
                raise RefusedError(
                    f"Case {case_id} has not all arrived. {' '.join(progress.blockers)}"
                    " To try again, run `telemammo spoke retry`."
                )
            if line.shut_out:
                raise SignInError(f"{line.problem} The case stays queued.")
            for stage in (Stage.FIRST_LOOK, Stage.PREVIEW, Stage.READABLE, Stage.COMPLETE):
                if is_known and summary.transfer.reaches(stage):
                    say_once(stage.words)
            if summary.cad is not CadState.RUNNING:
                say_once(
                    f"{formatting.cad(summary)}{'. ' * bool(progress.case.cad.reason)}{progress.case.cad.reason}"
                )
            for problem in [*progress.problems, *([f"{line.problem} Trying again."] if line.problem else [])]:
                say_once(problem)
            if is_known and progress.done and summary.transfer.reaches(Stage.COMPLETE):
                return
            can_release = (
                summary.transfer.reaches(summary.release_stage) and summary.cad is not CadState.RUNNING
            )
            if is_known and until_release and can_release:
                return
            total = max(total, progress.bytes_left)
            status = f"{formatting.size(progress.bytes_left)} left"
            if progress.seconds_left is not None:
                status += (
                    f", {formatting.duration(progress.seconds_left)} at {formatting.rate(line.rate_bps)}"
                )
            bar.update(task, total=total, completed=total - progress.bytes_left, description=status)
            pause(_POLL_S if (progress.seconds_left or 0) < 3 else 4 * _POLL_S)

"""`cad train`: every model, from a data folder."""

import json
import logging
from collections.abc import Collection
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import torch

from cad.candidates import ViewCandidates
from cad.clusters.scheme import cluster_candidates
from cad.dataset import LabelledImage
from cad.masses.regions import candidates_by_convergence, candidates_by_filtering, candidates_by_heat_map
from cad.models import WOMEN, Models
from cad.names import CLUSTERS, MARKER_NETWORK, VIEW_NETWORK, MassScheme, ModelGroup
from cad.preprocessing import PreprocessedImage
from cad.scheme import Scheme
from cad.training.check_tasks import CheckExample, train_marker_network, train_view_network
from cad.training.cluster_scheme import fit_clusters
from cad.training.cluster_task import is_fine, train_cluster_network
from cad.training.export import export
from cad.training.folders import training_cases
from cad.training.mass_schemes import fit_default, fit_pittsburgh_schemes, fit_wei_schemes
from cad.training.mass_task import train_mass_network
from cad.training.sample import CandidateSample
from shared.errors import InputError
from shared.imaging.marks import MarkKind

log = logging.getLogger(__name__)

STEPS = {MarkKind.MASS: {0: 5600, 1: 5600, 2: 11_000}, MarkKind.CALCIFICATIONS: {0: 10_000}}
"""Of each network, by the fold that it leaves out. A kind's networks ship together, and their out-of-fold scores
are what the later stages are trained on."""
VIEW_STEPS, MARKER_STEPS = 1500, 4000
GENERATIONS = 40


def rebuild(dataset: Path, out: Path, groups: Collection[ModelGroup], effort: float) -> None:
    """Train the models of `groups` into `out`, with `effort` times the usual number of steps."""
    _start_process()
    films, extras, digital = training_cases(dataset)
    cases = {MarkKind.MASS: films, MarkKind.CALCIFICATIONS: films + extras}
    kinds = [MarkKind(group) for group in groups if group is not ModelGroup.CHECK]
    for kind in kinds:
        folds = {case.fold for case in cases[kind] if case.lesions_of(kind)}
        if len(folds) < 2 or not folds.intersection(STEPS[kind]):
            raise InputError(
                f"{dataset} has too few women with a lesion of kind {kind}. Add films, or pass --kind."
            )
    _remember_women(out, films + extras + digital)
    # A process for each network: small batches use one core far better than they share several.
    with ProcessPoolExecutor(None, get_context("spawn"), _start_process) as pool:
        jobs = [
            pool.submit(train_fold, kind, cases[kind], fold, out, effort)
            for kind in kinds
            for fold in STEPS[kind]
        ]
        if ModelGroup.CHECK in groups:
            jobs.append(pool.submit(train_check, films + digital, out, effort))
        for job in jobs:
            job.result()
    if MarkKind.MASS in kinds:
        stack_masses(films, out)
        train_papers_schemes(films, out, effort)
    if MarkKind.CALCIFICATIONS in kinds:
        stack_clusters(films + extras, out)


def train_fold(kind: MarkKind, cases: list[LabelledImage], fold: int, out: Path, effort: float) -> None:
    name, steps = _network_name(kind, fold), _scaled(STEPS[kind][fold], effort)
    log.info("%s: reading the films", name)
    train, channels = (train_mass_network, 3) if kind == MarkKind.MASS else (train_cluster_network, 1)
    export(train(cases, fold, out / "checkpoints" / f"{name}.pt", steps), channels, out / f"{name}.onnx")


def train_check(cases: list[LabelledImage], out: Path, effort: float) -> None:
    """The first fold is left out, to judge the check's thresholds on."""
    log.info("film check: reading the films")
    examples = [CheckExample.of(case) for case in cases if case.fold] or list(map(CheckExample.of, cases))
    for name, train, channels, steps in (
        (VIEW_NETWORK, train_view_network, 2, VIEW_STEPS),
        (MARKER_NETWORK, train_marker_network, 1, MARKER_STEPS),
    ):
        network = train(examples, out / "checkpoints" / f"{name}.pt", _scaled(steps, effort))
        export(network, channels, out / f"{name}.onnx")


def train_papers_schemes(cases: list[LabelledImage], out: Path, effort: float) -> None:
    log.info("Training the papers' schemes")
    sample = CandidateSample(cases, MarkKind.MASS, lambda _, film: candidates_by_filtering(film))
    for name, scheme in fit_pittsburgh_schemes(sample, _scaled(GENERATIONS, min(effort, 1))):
        _save(scheme, name, out)
    sample = CandidateSample(cases, MarkKind.MASS, lambda _, film: candidates_by_convergence(film))
    for name, scheme in fit_wei_schemes(sample):
        _save(scheme, name, out)


def stack_masses(cases: list[LabelledImage], out: Path) -> None:
    sample, names = _out_of_fold(MarkKind.MASS, cases, out)
    _save(fit_default(sample, names), MassScheme.DEFAULT, out)


def stack_clusters(cases: list[LabelledImage], out: Path) -> None:
    sample, names = _out_of_fold(MarkKind.CALCIFICATIONS, [case for case in cases if is_fine(case)], out)
    _save(fit_clusters(sample, names), CLUSTERS, out)


def _out_of_fold(
    kind: MarkKind, cases: list[LabelledImage], out: Path
) -> tuple[CandidateSample, tuple[str, ...]]:
    log.info("%s: scoring the folds that were left out", kind)
    models, detect_candidates = (
        Models(out),
        candidates_by_heat_map if kind == MarkKind.MASS else cluster_candidates,
    )

    def by_its_own_network(case: LabelledImage, film: PreprocessedImage) -> ViewCandidates:
        return detect_candidates(film, [models.network(_network_name(kind, case.fold))])

    sample = CandidateSample([case for case in cases if case.fold in STEPS[kind]], kind, by_its_own_network)
    return sample, tuple(_network_name(kind, fold) for fold in STEPS[kind])


def _network_name(kind: MarkKind, fold: int) -> str:
    return f"{kind}-{fold}"


def _scaled(steps: int, effort: float) -> int:
    return max(1, round(steps * effort))


def _remember_women(out: Path, cases: list[LabelledImage]) -> None:
    women = {case.woman for case in cases}
    if any((out / "checkpoints").iterdir()) and Models(out).women() != women:
        raise InputError(f"{out} holds the checkpoints of a training on other women. Choose another folder.")
    (out / WOMEN).write_text(json.dumps(sorted(women)) + "\n")


def _save(scheme: Scheme, name: str, out: Path) -> None:
    (out / f"{name}.json").write_text(scheme.model_dump_json() + "\n")


def _start_process() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cad").setLevel(logging.INFO)

"""The optimisation loop that every network shares: seeded, resumable, with averaged weights."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader

from cad.models import Network

log = logging.getLogger(__name__)

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WORKERS = min(4, os.cpu_count() or 1) if DEVICE.type == "cuda" else 0
"""Processes that make each network's batches. A GPU would starve without them."""
CHECKPOINT_STEPS = 250
WARM_UP_SHARE = 0.05
FEWEST_STEPS_TO_MINE = 50
"""Before this, a network's mistakes say nothing."""

Run = Callable[[Tensor], list[Tensor]]
"""A network, from a batch of images to each of its outputs."""


class TrainingTask(Protocol):
    """What a network is taught."""

    hard: dict[int, Tensor]
    """What was last mined from the training examples. It is saved with the checkpoint."""

    def batch(self, progress: float, rng: np.random.Generator) -> Sequence[NDArray]:
        """Return fresh images and their targets, `progress` of the way through the schedule."""

    def loss(self, network: Run, batch: Sequence[Tensor]) -> Tensor:
        """Return the loss on a batch."""

    def mine_hard_examples(self, module: nn.Module) -> None:
        """Look for the network's present mistakes, to teach from."""


def runner(network: nn.Module) -> Run:
    """Return `network` as training calls it: on its device, and in bfloat16 if that is a GPU."""

    def run(batch: Tensor) -> list[Tensor]:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda"):
            return [output.float() for output in network(batch.to(DEVICE).float())]

    return run


def as_network(module: nn.Module) -> Network:
    """Return a module as detection calls it: on one image, with arrays in and out."""
    run = runner(module)

    @torch.no_grad()
    def network(image: NDArray) -> list[NDArray]:
        return [output[0].cpu().numpy() for output in run(torch.from_numpy(image.copy())[None])]

    return network


def fit(
    network: nn.Module,
    task: TrainingTask,
    checkpoint: Path,
    *,
    steps: int,
    learning_rate: float,
    reviews: tuple[float, ...],
    seed: int,
) -> nn.Module:
    """Train, or carry on from `checkpoint`, and return the running average of the weights.

    `reviews` are the shares of the run at which to mine.
    """
    network = network.to(DEVICE, memory_format=torch.channels_last).train()
    blend = get_ema_multi_avg_fn(max(0, 1 - 15 / steps))  # over the last fifteenth of the run
    average = AveragedModel(network, multi_avg_fn=blend, use_buffers=True).eval()
    groups = [
        {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": 0.05},
        {"params": [p for p in network.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, learning_rate, betas=(0.9, 0.99), fused=True)
    warm_up = max(1, round(WARM_UP_SHARE * steps))
    phases = [
        LinearLR(optimizer, 1 / warm_up, total_iters=warm_up),
        CosineAnnealingLR(optimizer, max(1, steps - warm_up)),
    ]
    schedule = SequentialLR(optimizer, phases, [warm_up])
    parts = {"network": network, "average": average, "optimizer": optimizer, "schedule": schedule}
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, "cpu", weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(state[name])
        done, task.hard = state["step"], state["hard"]
    mined_at = {step for share in reviews if (step := round(share * steps)) >= FEWEST_STEPS_TO_MINE}
    step, losses, started = done, [], time.monotonic()
    for stop in sorted(each for each in {*mined_at, steps} if each > done):
        for batch in _batches(task, range(step + 1, stop + 1), steps, seed):
            step += 1
            torch.manual_seed(seed * 1_000_000 + step)  # so that a resumed run is the same as an unbroken one
            loss = task.loss(runner(network), [each.to(DEVICE, non_blocking=True) for each in batch])
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
            optimizer.step()
            schedule.step()
            average.update_parameters(network)
            losses.append(loss.detach())
            if step in mined_at:
                task.mine_hard_examples(average.module)
            if step % CHECKPOINT_STEPS == 0 or step == steps:
                state = {name: part.state_dict() for name, part in parts.items()}
                torch.save(state | {"step": step, "hard": task.hard}, checkpoint.with_suffix(".part"))
                checkpoint.with_suffix(".part").replace(checkpoint)
                left_min = (time.monotonic() - started) / (step - done) * (steps - step) / 60
                report = checkpoint.stem, step, steps, torch.stack(losses).mean(), left_min
                log.info("%s: step %d of %d, loss %.3f, %.1f min left", *report)
                losses.clear()
    return average.module


def _batches(task: TrainingTask, numbers: range, steps: int, seed: int) -> Iterable[list[Tensor]]:
    """The workers are forked anew for each range, and so see what was last mined."""

    def make(step: int) -> list[Tensor]:
        return [
            torch.from_numpy(each) for each in task.batch(step / steps, np.random.default_rng([seed, step]))
        ]

    return DataLoader(
        numbers,
        batch_size=None,
        collate_fn=make,
        num_workers=WORKERS,
        pin_memory=bool(WORKERS),
        multiprocessing_context="fork" if WORKERS else None,
    )

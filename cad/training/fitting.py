"""The optimisation loop that every network shares: seeded, resumable, with averaged weights."""

import copy
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

log = logging.getLogger(__name__)

CHECKPOINT_STEPS = 100

Run = Callable[[Tensor], list[Tensor]]
"""A network, from a batch of images to each of its outputs."""


class TrainingTask(Protocol):
    """What a network is taught."""

    hard: dict[int, Tensor]
    """The false peaks found on each training film. They are saved with the checkpoint."""

    def loss(self, network: Run, progress: float, rng: np.random.Generator) -> Tensor:
        """The loss on a fresh batch, `progress` of the way through the schedule."""

    def mine_hard_examples(self, network: Run) -> None:
        """Look for the network's present mistakes, to teach from."""


def runner(network: nn.Module) -> Run:
    """Runs `network` in bfloat16 where the processor has it, which is three times as fast."""
    native = torch.cpu._is_avx512_bf16_supported()

    def run(batch: Tensor) -> list[Tensor]:
        with torch.autocast("cpu", torch.bfloat16, enabled=native):
            return [output.float() for output in network(batch)]

    return run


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
    """Train, or carry on from `checkpoint`, and return the running average of the weights."""
    network = network.to(memory_format=torch.channels_last).train()
    average = copy.deepcopy(network).eval()
    groups = [
        {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": 0.05},
        {"params": [p for p in network.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        for name, part in (("network", network), ("average", average), ("optimizer", optimizer)):
            part.load_state_dict(state[name])
        done, task.hard = state["step"], state["hard"]
    pairs = zip(average.state_dict().values(), network.state_dict().values(), strict=True)
    averaged, current = zip(*(pair for pair in pairs if pair[0].is_floating_point()), strict=True)
    losses, started = [], time.monotonic()
    for step in range(done + 1, steps + 1):
        progress = step / steps
        for group in optimizer.param_groups:
            group["lr"] = learning_rate * min(progress / 0.02, 0.51 + 0.49 * math.cos(math.pi * progress))
        # Seeding each step makes a resumed run the same as an unbroken one.
        torch.manual_seed(seed * 1_000_000 + step)
        loss = task.loss(runner(network), progress, np.random.default_rng([seed, step]))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0, foreach=True)
        optimizer.step()
        losses.append(loss.item())
        with torch.no_grad():
            torch._foreach_lerp_(averaged, current, max(10 / (step + 9), min(1, 15 / steps)))
            if any(step == round(share * steps) for share in reviews):
                task.mine_hard_examples(runner(average))
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            parts = {"network": network, "average": average, "optimizer": optimizer}
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save(state | {"step": step, "hard": task.hard}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            left_min = (time.monotonic() - started) / (step - done) * (steps - step) / 60
            log.info(
                "%s: step %d of %d, loss %.3f, %.0f min left",
                checkpoint.stem,
                step,
                steps,
                np.mean(losses),
                left_min,
            )
            losses.clear()
    return average

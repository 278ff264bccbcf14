"""The loop of supervised fine-tuning."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from ps_tools.errors import PsError, arg
from ps_tools.models.language.base import Prepared
from ps_tools.parallel.threads import prefetch
from ps_tools.records.fields import Record
from ps_tools.stats.metrics import plain_auc
from ps_tools.training.tuning.examples import Example, Examples
from ps_tools.training.tuning.group import Group
from ps_tools.training.tuning.trainer import Trainer, WeightedExample
from ps_tools.training.tuning.workspace import Workspace

WARM_UP_STEPS = 5
MAX_SECONDS_UNSAVED = 30 * 60
_LOADING_THREADS = 4


@dataclass(frozen=True)
class TrainingConfig:
    """The schedule of a run: its epochs, batches and learning rate."""

    epochs: int
    batch_size: int
    learning_rate: float
    seed: int
    decay_epochs: int | None = None
    """The epochs over which the learning rate falls to zero, if that is more than `epochs`."""

    def batches(self, examples: Sequence[Example]) -> list[list[Example]]:
        batches = []
        for epoch in range(self.epochs):
            order = random.Random(f"{self.seed} {epoch}").sample(examples, len(examples))
            batches += [order[start : start + self.batch_size] for start in range(0, len(order), self.batch_size)]
        # Processes advance in step, so they are dealt papers of like length.
        return [sorted(batch, key=lambda example: -example.length) for batch in batches]

    def rate_at(self, step: int, steps: int) -> float:
        """Return the learning rate at a step, counted from 1: a linear warm-up, and then a cosine decay."""
        if step <= WARM_UP_STEPS:
            return self.learning_rate * step / WARM_UP_STEPS
        steps = steps // self.epochs * (self.decay_epochs or self.epochs)
        return self.learning_rate * (1 + math.cos(math.pi * (step - WARM_UP_STEPS - 1) / (steps - WARM_UP_STEPS))) / 2


def run_loop(
    trainer: Trainer,
    examples: Examples,
    config: TrainingConfig,
    workspace: Workspace,
    *,
    done: int,
    checkpoint_every: int,
) -> list[float]:
    """Train from step `done` to the end, and return the validation papers' log-odds."""
    group, batches = trainer.group, config.batches(examples.train)
    steps, steps_per_epoch = len(batches), len(batches) // config.epochs
    # An epoch's worth of decoded images would not fit in memory; a batch's is loaded while the last one trains.
    loaded = _loaded(
        examples,
        [example for batch in batches[done:] for example, _ in _local_share(batch, group)],
        config.batch_size // group.size,
    )
    if batches[done:]:
        trainer.measure_memory(examples.load(max(examples.train, key=lambda example: example.length)))
    tokens_left = sum(example.length for batch in batches[done:] for example in batch)
    peak, seconds_per_token, seconds_unsaved, scores = trainer.peak_flops * group.size, 0.0, 0.0, None

    for step, batch in enumerate(batches[done:], done + 1):
        started = time.perf_counter()
        share = _local_share(batch, group)
        papers = islice(loaded, len(share))
        weighted = [
            WeightedExample(paper, example.accepted, weight)
            for (example, weight), paper in zip(share, papers, strict=True)
        ]
        loss, gradient_norm = trainer.gradients(weighted)
        if not math.isfinite(loss + gradient_norm):
            raise divergence_error(step, workspace)
        # Stochastic rounding must draw the same numbers after a resume.
        torch.manual_seed(random.Random(f"{config.seed} {step} {group.rank}").getrandbits(63))
        trainer.update(step, config.rate_at(step, steps), gradient_norm)

        seconds, tokens = time.perf_counter() - started, sum(example.length for example in batch)
        flops = sum(trainer.plan.shape.training_flops(example.length, trainer.plan.lora) for example in batch)
        tokens_left -= tokens
        # The first step also compiles, so it is soon forgotten.
        seconds_per_token += (seconds / tokens - seconds_per_token) * (1 if step <= done + 2 else 0.1)
        workspace.log(
            {"step": step, "steps": steps, "epoch": step / steps_per_epoch, "loss": loss}
            | {"learning_rate": config.rate_at(step, steps), "gradient_norm": gradient_norm}
            | {
                "tokens_per_second": tokens / seconds,
                "utilization": flops / seconds / peak,
                "seconds_left": tokens_left * seconds_per_token,
            }
        )
        seconds_unsaved += seconds
        if step % checkpoint_every == 0 or step == steps or group.gather(seconds_unsaved)[0] > MAX_SECONDS_UNSAVED:
            # Weights that the last update has ruined must not replace a good checkpoint.
            _score(trainer, examples, batch[-1:], step, workspace)
            workspace.save(step, trainer.optimizer)
            seconds_unsaved = 0.0
        if step % steps_per_epoch == 0 and examples.validation:
            scores = _score(trainer, examples, examples.validation, step, workspace)
            workspace.log(
                {
                    "step": step,
                    "steps": steps,
                    "epoch": step / steps_per_epoch,
                    "validation": validation_figures(scores, examples),
                }
            )
    return _score(trainer, examples, examples.validation, steps, workspace) if scores is None else scores


def _local_share(batch: Sequence[Example], group: Group) -> list[tuple[Example, float]]:
    """Return this process's papers of the batch, with their weights in the loss.

    FSDP needs as many passes from each process, so a short share is padded with a repeat of weight 0.
    """
    share = [(example, 1 / len(batch)) for example in batch[group.rank :: group.size]]
    if len(share) < math.ceil(len(batch) / group.size):
        share.append((batch[-1], 0.0))
    return share


def _loaded(examples: Examples, wanted: Sequence[Example], window: int = 1) -> Iterator[Prepared]:
    return prefetch(examples.load, wanted, _LOADING_THREADS, window)


def _score(
    trainer: Trainer, examples: Examples, papers: Sequence[Example], step: int, workspace: Workspace
) -> list[float]:
    """Return the papers' log-odds, computed across all processes. Raise an error if any is not finite."""
    group = trainer.group
    parts = group.gather(trainer.log_odds(_loaded(examples, [example for example, _ in _local_share(papers, group)])))
    scores = [parts[index % group.size][index // group.size] for index in range(len(papers))]
    if not all(map(math.isfinite, scores)):
        raise divergence_error(step, workspace)
    return scores


def validation_figures(scores: list[float], examples: Examples) -> Record:
    log_odds, accepted = np.array(scores), np.array([example.accepted for example in examples.validation])
    return {
        "n": len(scores),
        "loss": float(np.logaddexp(0, np.where(accepted, -log_odds, log_odds)).mean()),
        "accuracy": float(((log_odds >= 0) == accepted).mean()),
        "auc": plain_auc(log_odds, accepted) if 0 < accepted.sum() < len(accepted) else None,
    }


def divergence_error(step: int, workspace: Workspace) -> PsError:
    last = workspace.last_step()
    kept = f"The checkpoint of step {last} is kept in {workspace.folder}" if last else "No checkpoint had been made"
    return PsError(
        f"the loss is not finite at step {step}. {kept}. Start again in another folder with a lower {arg('lr')}."
    )

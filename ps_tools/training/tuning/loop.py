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
from ps_tools.parallel.threads import ahead
from ps_tools.records.fields import Record
from ps_tools.stats.metrics import plain_auc
from ps_tools.training.tuning.examples import Example, Examples
from ps_tools.training.tuning.group import Group
from ps_tools.training.tuning.trainer import Trainer, WeightedExample
from ps_tools.training.tuning.workspace import Workspace

WARM_UP_STEPS = 5
MOST_SECONDS_UNSAVED = 30 * 60
_LOADING_THREADS = 4


@dataclass(frozen=True)
class TrainingConfig:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int
    decay_epochs: int | None = None
    """Those over which the learning rate falls to zero, if they are more than are trained."""

    def batches(self, examples: Sequence[Example]) -> list[list[Example]]:
        batches = []
        for epoch in range(self.epochs):
            order = random.Random(f"{self.seed} {epoch}").sample(examples, len(examples))
            batches += [order[start : start + self.batch_size] for start in range(0, len(order), self.batch_size)]
        # Processes advance in step, so they are dealt papers of like length.
        return [sorted(batch, key=lambda example: -example.length) for batch in batches]

    def rate_at(self, step: int, steps: int) -> float:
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
    steps, steps_an_epoch = len(batches), len(batches) // config.epochs
    # An epoch's worth of decoded images would not fit in memory; a batch's is loaded while the last one trains.
    loaded = _loaded(
        examples,
        [each for batch in batches[done:] for each, _ in _share(batch, group)],
        config.batch_size // group.size,
    )
    if batches[done:]:
        trainer.measure_memory(examples.load(max(examples.train, key=lambda each: each.length)))
    tokens_left = sum(each.length for batch in batches[done:] for each in batch)
    peak, pace, unsaved, scores = trainer.peak_flops * group.size, 0.0, 0.0, None

    for step, batch in enumerate(batches[done:], done + 1):
        started = time.perf_counter()
        share = _share(batch, group)
        papers = islice(loaded, len(share))
        weighted = [
            WeightedExample(paper, each.accepted, weight) for (each, weight), paper in zip(share, papers, strict=True)
        ]
        loss, gradient_norm = trainer.gradients(weighted)
        if not math.isfinite(loss + gradient_norm):
            raise diverged(step, workspace)
        # Stochastic rounding must draw the same numbers after a resume.
        torch.manual_seed(random.Random(f"{config.seed} {step} {group.rank}").getrandbits(63))
        trainer.update(step, config.rate_at(step, steps), gradient_norm)

        seconds, tokens = time.perf_counter() - started, sum(each.length for each in batch)
        flops = sum(trainer.plan.shape.training_flops(each.length, trainer.plan.lora) for each in batch)
        tokens_left -= tokens
        # The first step also compiles, so it is soon forgotten.
        pace += (seconds / tokens - pace) * (1 if step <= done + 2 else 0.1)
        workspace.log(
            {"step": step, "steps": steps, "epoch": step / steps_an_epoch, "loss": loss}
            | {"learning_rate": config.rate_at(step, steps), "gradient_norm": gradient_norm}
            | {
                "tokens_per_second": tokens / seconds,
                "utilization": flops / seconds / peak,
                "seconds_left": tokens_left * pace,
            }
        )
        unsaved += seconds
        if step % checkpoint_every == 0 or step == steps or group.gather(unsaved)[0] > MOST_SECONDS_UNSAVED:
            # Weights that the last update has ruined must not replace a good checkpoint.
            _score(trainer, examples, batch[-1:], step, workspace)
            workspace.save(step, trainer.optimizer)
            unsaved = 0.0
        if step % steps_an_epoch == 0 and examples.validation:
            scores = _score(trainer, examples, examples.validation, step, workspace)
            workspace.log(
                {
                    "step": step,
                    "steps": steps,
                    "epoch": step / steps_an_epoch,
                    "validation": validation_figures(scores, examples),
                }
            )
    return _score(trainer, examples, examples.validation, steps, workspace) if scores is None else scores


def _share(batch: Sequence[Example], group: Group) -> list[tuple[Example, float]]:
    """This process's papers and their weights. FSDP needs as many passes from each, so one may be a repeat that counts nothing."""
    own = [(each, 1 / len(batch)) for each in batch[group.rank :: group.size]]
    if len(own) < math.ceil(len(batch) / group.size):
        own.append((batch[-1], 0.0))
    return own


def _loaded(examples: Examples, wanted: Sequence[Example], window: int = 1) -> Iterator[Prepared]:
    return ahead(examples.load, wanted, _LOADING_THREADS, window)


def _score(
    trainer: Trainer, examples: Examples, papers: Sequence[Example], step: int, workspace: Workspace
) -> list[float]:
    group = trainer.group
    parts = group.gather(trainer.log_odds(_loaded(examples, [each for each, _ in _share(papers, group)])))
    scores = [parts[index % group.size][index // group.size] for index in range(len(papers))]
    if not all(map(math.isfinite, scores)):
        raise diverged(step, workspace)
    return scores


def validation_figures(scores: list[float], examples: Examples) -> Record:
    log_odds, accepted = np.array(scores), np.array([each.accepted for each in examples.validation])
    return {
        "n": len(scores),
        "loss": float(np.logaddexp(0, np.where(accepted, -log_odds, log_odds)).mean()),
        "accuracy": float(((log_odds >= 0) == accepted).mean()),
        "auc": plain_auc(log_odds, accepted) if 0 < accepted.sum() < len(accepted) else None,
    }


def diverged(step: int, workspace: Workspace) -> PsError:
    last = workspace.last_step()
    kept = f"The checkpoint of step {last} is kept in {workspace.folder}" if last else "No checkpoint had been made"
    return PsError(
        f"the loss is not finite at step {step}. {kept}. Start again in another folder with a lower {arg('lr')}."
    )

"""GRPO on TRL's trainer, which computes the advantages and the clipped loss and drives the steps.

Three things are ours. Rollouts come a paper at a time, since TRL would generate a whole batch at once. TRL is given
each paper's number in the place of its prompt, which stays on disk until it is needed. And the optimizer and the
checkpoints are those of SFT, so that small updates survive bf16 and a kill costs no more than it does there.
"""

import math
import os
import random
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import datasets
import torch
import transformers
from trl import GRPOConfig, GRPOTrainer  # type: ignore[attr-defined]

from ps_tools.errors import PsError, arg
from ps_tools.models.hf.attention import without_cudnn
from ps_tools.models.hf.devices import is_out_of_memory
from ps_tools.models.hf.generation import ReplyGenerator
from ps_tools.models.hf.vision import freeze_towers
from ps_tools.models.language.reasoning import DECISION_REWARD, FORMAT_REWARD, decision_in, is_well_formed
from ps_tools.records.fields import Record
from ps_tools.training.tuning.examples import Example, Examples
from ps_tools.training.tuning.group import Group
from ps_tools.training.tuning.loop import MAX_SECONDS_UNSAVED, TrainingConfig, divergence_error, validation_figures
from ps_tools.training.tuning.optimizer import AdamW
from ps_tools.training.tuning.plan import Plan
from ps_tools.training.tuning.trainer import with_lora
from ps_tools.training.tuning.workspace import Workspace

TEMPERATURE = 0.7
UPDATES_PER_STEP = 2
WARM_UP_UPDATES = 4
MAX_GRADIENT_NORM = 0.5
_LOGGED = {
    "reward": "reward",
    "right": "rewards/right/mean",
    "well_formed": "rewards/well_formed/mean",
    "reply_tokens": "completions/mean_length",
    "papers_without_signal": "frac_reward_zero_std",
    "loss": "loss",
}


def _seed(*parts: object) -> None:
    torch.manual_seed(random.Random(ascii(parts)).getrandbits(63))


def full_batches(examples: Sequence[Example], config: TrainingConfig) -> list[list[int]]:
    """Return every epoch's batches, as indices into `examples`.

    TRL drops a short batch, so an epoch's last batch is filled up from its first.
    """
    size, batches = min(config.batch_size, len(examples)), []
    for epoch in range(config.epochs):
        order = random.Random(f"{config.seed} {epoch}").sample(range(len(examples)), len(examples))
        batches += [(order + order)[start : start + size] for start in range(0, len(order), size)]
    return batches


def right(text: Sequence[str], accepted: Sequence[bool], **_: object) -> list[float]:
    """Reward each reply that gives the true decision."""
    return [float(decision_in(reply) == truth) for reply, truth in zip(text, accepted, strict=True)]


def well_formed(text: Sequence[str], **_: object) -> list[float]:
    """Reward each reply that has the required format."""
    return [float(is_well_formed(reply)) for reply in text]


class _Optimizer(torch.optim.Optimizer):
    """Our `AdamW` as a torch optimizer for TRL. It also averages gradients over processes and clips them."""

    def __init__(
        self, adamw: AdamW, config: TrainingConfig, group: Group, updates: int, failure: Callable[[int], PsError]
    ) -> None:
        super().__init__(adamw.parameters, {"lr": config.learning_rate})
        self._adamw, self._config, self._failure, self.updates = adamw, config, failure, updates
        self._group, self.norm = group, 0.0
        for parameter in adamw.parameters:
            # An update sums a thousand replies' gradients, and in bf16 the later ones would be rounded away.
            parameter.grad_dtype = torch.float32

    @property
    def rate(self) -> float:
        return self._config.learning_rate * min(1, self.updates / WARM_UP_UPDATES)

    def step(self, closure: object = None) -> None:  # type: ignore[override]
        self.updates += 1
        self._group.average(parameter.grad for parameter in self._adamw.parameters if parameter.grad is not None)
        self.norm = self._adamw.squared_gradient_norm().sqrt().item()
        if not math.isfinite(self.norm):
            raise self._failure(math.ceil(self.updates / UPDATES_PER_STEP))
        # Every process holds all the weights, and must round them alike.
        _seed(self._config.seed, self.updates)
        self._adamw.step(self.updates, self.rate, min(1.0, MAX_GRADIENT_NORM / (self.norm + 1e-6)))


class _Trainer(GRPOTrainer):
    example_inputs: Callable[[int, Sequence[int]], dict[str, Any]]

    def _send_telemetry(self) -> None:
        """Send nothing. TRL would report each run to its makers."""

    def _get_per_token_logps_and_entropies(
        self, model: Any, input_ids: torch.Tensor, attention_mask: torch.Tensor, logits_to_keep: int, **options: Any
    ) -> tuple[torch.Tensor, torch.Tensor | None, None]:
        """Return the log-probabilities and entropies of the replies' tokens.

        Each row holds a paper's index and then a reply. It runs alone, with the real prompt and no padding.
        """
        rows = []
        # Bypass the wrapper for several processes, which would exchange the gradients in the weights' type.
        model = self.accelerator.unwrap_model(model)
        for row, mask in zip(input_ids.tolist(), attention_mask.sum(1).tolist(), strict=True):
            inputs = self.example_inputs(row[0], row[1:mask])
            outputs = super()._get_per_token_logps_and_entropies(
                model, logits_to_keep=mask - 1, compute_entropy=True, **inputs
            )
            rows.append([torch.nn.functional.pad(values, (0, logits_to_keep - mask + 1)) for values in outputs[:2]])
        log_probabilities, entropies = (torch.cat(column) for column in zip(*rows, strict=True))
        return log_probabilities, entropies, None


class _AfterEachStep(transformers.TrainerCallback):
    def __init__(self, call: Callable[[Record], None]) -> None:
        self._call = call

    def on_log(self, args: Any, state: Any, control: Any, logs: Record | None = None, **_: Any) -> None:
        if logs and "reward" in logs:
            self._call(logs)


@dataclass
class Grpo:
    """A GRPO run. A step draws the rollouts of a batch of papers, and learns from them in two updates."""

    generator: ReplyGenerator
    tokenizer: Any
    examples: Examples
    config: TrainingConfig
    rollouts: int
    plan: Plan
    group: Group
    workspace: Workspace

    def __post_init__(self) -> None:
        freeze_towers(bare := self.generator.model.requires_grad_(True))
        self.model = (with_lora(bare) if self.plan.lora else bare).to(self.group.device)
        self._adamw = AdamW(self.model.parameters(), self.plan.precision)

    def run(self, done: int, checkpoint_every: int) -> list[float]:
        """Train from step `done` to the end, and return the validation papers' log-odds."""
        group, batches = self.group, full_batches(self.examples.train, self.config)
        if done:
            self.workspace.restore(done, self._adamw)
        optimizer = _Optimizer(
            self._adamw,
            self.config,
            group,
            done * UPDATES_PER_STEP,
            lambda step: divergence_error(step, self.workspace),
        )
        started = saved = time.monotonic()

        def log(step: int, entry: Record) -> None:
            entry = {"step": step, "steps": len(batches), "epoch": step * self.config.epochs / len(batches)} | entry
            self.workspace.log(entry)

        def after_step(figures: Record) -> None:
            nonlocal saved
            step = optimizer.updates // UPDATES_PER_STEP
            left = (time.monotonic() - started) / (step - done) * (len(batches) - step)
            entry = {name: figures[key] for name, key in _LOGGED.items()}
            log(step, entry | {"gradient_norm": optimizer.norm, "learning_rate": optimizer.rate, "seconds_left": left})
            is_due = group.gather(time.monotonic() - saved)[0] > MAX_SECONDS_UNSAVED
            if is_due or step % checkpoint_every == 0 or step == len(batches):
                self.workspace.save(step, self._adamw)
                saved = time.monotonic()

        if batches[done:]:
            try:
                with without_cudnn():
                    self._trainer(batches[done:], optimizer, after_step).train()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                raise PsError(
                    f"out of memory. Start again with {arg('lora', True)}, "
                    f"or a lower {arg('max_tokens')} or {arg('max_reply_tokens')}."
                ) from None
        scores = self._validation_scores()
        if scores:
            log(len(batches), {"validation": validation_figures(scores, self.examples)})
        return scores

    def _trainer(
        self, batches: list[list[int]], optimizer: _Optimizer, after_step: Callable[[Record], None]
    ) -> _Trainer:
        replies, shares = len(batches[0]) * self.rollouts, UPDATES_PER_STEP * self.group.size
        if replies % shares:
            raise PsError(
                f"a step's {replies} rollouts cannot be split in {shares} equal parts. "
                f"Change {arg('batch_size')} or {arg('rollouts')}."
            )
        os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
        # Its new name is unknown to transformers 5.17.
        warnings.filterwarnings("ignore", "`gradient_checkpointing` is deprecated")
        longest = max(example.length for example in self.examples.train) + self.generator.limit
        settings = GRPOConfig(
            output_dir=str(self.workspace.folder),
            num_train_epochs=1,
            num_generations=self.rollouts,
            generation_batch_size=replies,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=replies // shares,
            temperature=TEMPERATURE,
            loss_type="grpo",
            reward_weights=[DECISION_REWARD, FORMAT_REWARD],
            max_grad_norm=0,  # `_Optimizer` clips, once it has averaged
            gradient_checkpointing=self.plan.recomputed(longest) > 0,
            use_cpu=self.group.device.type == "cpu",
            bf16=False,  # no autocast: the weights have the type that the plan chose
            shuffle_dataset=False,
            pad_to_multiple_of=None,
            ddp_find_unused_parameters=False,
            dataloader_pin_memory=False,
            logging_steps=UPDATES_PER_STEP,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            seed=self.config.seed % 2**31,
        )
        # Without torchrun, transformers would spread the model over every GPU in sight, which TRL refuses.
        settings._n_gpu = min(settings.n_gpu, 1)
        numbers = [number for batch in batches for number in batch]
        papers = {"prompt": list(map(str, numbers)), "accepted": [self.examples.train[at].accepted for at in numbers]}
        trainer = _Trainer(
            self.model,
            [right, well_formed],  # type: ignore[list-item]
            settings,
            datasets.Dataset.from_dict(papers),
            processing_class=self.tokenizer,
            callbacks=[_AfterEachStep(after_step)],
            optimizers=(optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 1)),
            rollout_func=lambda prompts, _: self._roll_out(prompts, optimizer.updates),
        )
        trainer.example_inputs = self._example_inputs
        trainer.remove_callback(transformers.PrinterCallback)
        return trainer

    def _roll_out(self, prompts: Sequence[str], updates: int) -> Record:
        _seed(self.config.seed, updates, self.group.rank)
        self.model.eval()
        replies = []
        for number, same in groupby(prompts):
            paper = self.examples.load(self.examples.train[int(number)])
            replies += self.generator.replies(paper, len(list(same)), TEMPERATURE)
        self.model.train()
        # The slowest process may be an hour behind. Waiting for it in TRL's own gather would time out in ten minutes.
        self.group.gather(None)
        return {
            "prompt_ids": [[int(number)] for number in prompts],
            "completion_ids": replies,
            "logprobs": None,
            # TRL's own decoding would drop <think> where that is a special token.
            "text": list(map(self.generator.text_of, replies)),
        }

    def _example_inputs(self, number: int, reply: Sequence[int]) -> dict[str, Any]:
        paper = self.examples.load(self.examples.train[number])
        inputs: dict[str, Any] = self.generator.inputs([*paper.encoded.ids, *reply], paper.images)
        return inputs | ({"num_images": [len(paper.images)]} if paper.images else {})

    def _validation_scores(self) -> list[float]:
        self.model.eval()
        group, papers = self.group, self.examples.validation
        shard = papers[group.rank :: group.size]
        parts = group.run_on_all(
            lambda: [self.generator.score("", self.examples.load(example)).log_odds for example in shard]
        )
        return [parts[index % group.size][index // group.size] for index in range(len(papers))]

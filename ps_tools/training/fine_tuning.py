"""What `ps-train --base MODEL` does: from labelled records to a fine-tuned, measured and calibrated model folder."""

import copy
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from ps_tools.errors import PsError
from ps_tools.models.calibration import MIN_PER_CLASS, Calibration, fit_calibration, logit, sigmoid
from ps_tools.models.card import Card
from ps_tools.models.fingerprints import pack_fingerprints, weights_fingerprint
from ps_tools.models.hf.compiling import should_compile
from ps_tools.models.hf.devices import choose_device, free_bytes, has_fast_bf16
from ps_tools.models.hf.generation import ReplyGenerator
from ps_tools.models.hf.network import is_supported
from ps_tools.models.hf.pretrained import Pretrained
from ps_tools.models.language import reasoning
from ps_tools.models.language.prompt import PROMPTS
from ps_tools.models.language.transforms import with_transforms
from ps_tools.papers.render import IMAGE_VIEWS
from ps_tools.progress import alert, log
from ps_tools.records.fields import Record
from ps_tools.records.labels import Skipped
from ps_tools.records.paths import absolute
from ps_tools.training.truth import Trained, card_figures, describe_papers
from ps_tools.training.tuning.examples import Example, Examples, write_examples
from ps_tools.training.tuning.group import Group, join_group
from ps_tools.training.tuning.loop import TrainingConfig, run_loop
from ps_tools.training.tuning.plan import GIB, Plan, Shape, fitting_plan
from ps_tools.training.tuning.trainer import Trainer, weight_dtype
from ps_tools.training.tuning.workspace import Workspace

_SIZE_OF_3B_MODELS = range(2_500_000_000, 5_000_000_000)


@dataclass(frozen=True)
class FineTuning:
    """The settings of a fine-tune. A hyperparameter that is None follows the PaperScorer paper's recipe."""

    base: str
    view: str = "text"
    name: str | None = None
    epochs: int | None = None
    lr: float | None = None
    batch_size: int | None = None
    max_tokens: int | None = None
    lora: bool = False
    prompt: str = "iclr"
    precision: str = "auto"
    device: str = "auto"
    compiled: bool | None = None
    """Whether to use torch.compile. By default it is used on CUDA, if the run is long enough to gain by it."""
    memory: float | None = None
    """The GiB to use on each device. By default, all that is free."""
    checkpoint_every: int = 50
    keep_checkpoints: int = 1
    base_rate: float | None = None
    seed: int = 42
    jobs: int | None = None
    allow: Sequence[str] = ()
    natural: bool = False
    transform: Sequence[str] = ()
    method: str = "sft"
    rollouts: int = 8
    """The replies that GRPO samples for each paper."""
    max_reply_tokens: int | None = None
    """The longest reply that GRPO samples."""

    @property
    def prompt_texts(self) -> dict[str, str]:
        texts = (reasoning.PROMPTS if self.method == "grpo" else PROMPTS)[self.prompt]
        return with_transforms(texts, self.transform, self.view)

    @property
    def limits(self) -> tuple[int | None, int]:
        """Return the token limits of the prompt and of the reply."""
        if self.method != "grpo":
            return self.max_tokens, 0
        prompt, reply = (24_480, 2046) if self.view in IMAGE_VIEWS else (25_480, 4096)
        return self.max_tokens or prompt, self.max_reply_tokens or reply

    def config(self, parameters: int) -> TrainingConfig:
        """Return the training schedule for a model with this many parameters, with the recipe's defaults filled in."""
        if self.method == "grpo":
            batch_size, rate = (64, 1e-6) if self.view in IMAGE_VIEWS else (256, 1.2e-6)
            return TrainingConfig(
                self.epochs or 1, self.batch_size or batch_size, self.lr or (1e-5 if self.lora else rate), self.seed
            )
        epochs = self.epochs or (4 if parameters in _SIZE_OF_3B_MODELS else 2)
        batch_size = self.batch_size or (16 if self.view in IMAGE_VIEWS else 32)
        # The published 7B models are the second of four epochs, in three quarters of which the rate falls to zero.
        decay_epochs = 3 if epochs == 2 and not self.epochs else None
        return TrainingConfig(epochs, batch_size, self.lr or (1e-4 if self.lora else 1e-6), self.seed, decay_epochs)


def fine_tune(
    records: Iterable[Record],
    out_dir: Path,
    tuning: FineTuning,
    *,
    skipped: Skipped | None = None,
) -> Trained:
    """Train into `out_dir`, or resume there.

    Under torchrun, every process calls this, and only the first reads `records`.
    """
    # Papers of every length would otherwise leave a GPU's memory in unusable fragments.
    os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    left_out = Skipped() if skipped is None else skipped
    with (
        join_group(choose_device(tuning.device)) as group,
        Workspace(out_dir, group, tuning.keep_checkpoints) as workspace,
    ):
        source = _supported_base(tuning.base)
        encoder, reply_tokens = source.encoder(tuning.prompt_texts, tuning.view, *tuning.limits), tuning.limits[1]
        plans = _candidate_plans(source, tuning, group, workspace.earlier_settings().get("precision"))
        fitting_plan(plans, 1 + reply_tokens, group.device.type)
        tokens = workspace.folder / "tokens"
        examples = group.once(
            lambda: write_examples(
                records,
                encoder,
                tokens,
                left_out,
                seed=tuning.seed,
                jobs=tuning.jobs,
                allow=tuning.allow,
                natural=tuning.natural,
            )
        )
        longest = max(example.length for example in chain(examples.train, examples.validation)) + reply_tokens
        config = tuning.config(source.parameters)
        work = config.epochs * sum(
            plans[0].shape.training_flops(example.length, tuning.lora) for example in examples.train
        )
        # GRPO runs transformers' own layers.
        compiled = tuning.method != "grpo" and should_compile(group.device, tuning.compiled, work / group.size)
        plan = fitting_plan([replace(plan, compiled=compiled) for plan in plans], longest, group.device.type)
        if earlier := workspace.earlier_settings():
            # A run ends on the schedule that it began with.
            config = replace(config, decay_epochs=earlier.get("decay_epochs"))
        settings = {"base": tuning.base if source.revision else absolute(tuning.base), "revision": source.revision}
        run: dict[str, Any] = settings | asdict(config) | {"max_tokens": encoder.max_tokens, "lora": tuning.lora}
        run |= {"precision": plan.precision, "processes": group.size, "corpus": examples.fingerprint()}
        run |= {"method": tuning.method}
        run |= {"natural_rate": fmean(example.accepted for example in examples.train)} if tuning.natural else {}
        run |= {"rollouts": tuning.rollouts, "max_reply_tokens": reply_tokens} if tuning.method == "grpo" else {}
        group.once(source.weights_folder)
        done = group.once(lambda: workspace.begin(run | {"view": tuning.view}, plan.checkpoint_bytes, plan.model_bytes))
        left_out.report()
        _log_plan(examples, plan, longest, group, done)

        torch.manual_seed(tuning.seed)
        model = source.load(weight_dtype(plan.precision))
        if tuning.method == "grpo":
            from ps_tools.training.tuning.grpo import Grpo

            generator = ReplyGenerator(model, source, encoder, reply_tokens)
            # TRL changes the tokenizer and the settings for generation that it is given, and both are saved below.
            grpo = Grpo(
                generator, copy.deepcopy(source.tokenizer), examples, config, tuning.rollouts, plan, group, workspace
            )
            generation_config = copy.deepcopy(model.generation_config)
            scores = grpo.run(done, tuning.checkpoint_every)
            model.generation_config = generation_config
            model, weights = grpo.model, None
        else:
            trainer = Trainer(model, source.image_settings, encoder.decision_ids, plan, group)
            if done:
                workspace.restore(done, trainer.optimizer)
            every = tuning.checkpoint_every
            scores = run_loop(trainer, examples, config, workspace, done=done, checkpoint_every=every)
            model, weights = trainer.model, group.full_weights(trainer.model, trained_only=tuning.lora)

        trained = _calibrate_and_describe(tuning, run, examples, scores)
        group.once(lambda: workspace.finish(lambda folder: _save(model, weights, source, run, folder), trained.card))
    return trained


def _supported_base(name: str) -> Pretrained:
    source = Pretrained(name)
    if source.adapts:
        raise PsError(f"{name} is a LoRA adapter. Train from its base, {source.adapts.name}.")
    if not is_supported(source.config):
        kind = source.config.model_type
        raise PsError(f"{name} is a {kind} model. The trainer takes Qwen2.5, Qwen2.5-VL, Qwen3, Llama and SmolVLM.")
    return source


def _candidate_plans(source: Pretrained, tuning: FineTuning, group: Group, resumed_precision: str | None) -> list[Plan]:
    """Return a memory plan for each precision that may be used, the most precise first."""
    if tuning.precision != "auto":
        precisions = [tuning.precision]
    elif resumed_precision:
        precisions = [str(resumed_precision)]
    else:
        precisions = ["mixed", "bf16"] if has_fast_bf16(group.device) else ["fp32", "bf16"]
    shape, free = Shape.of(source.skeleton), min(group.gather(free_bytes(group.device)))
    free = min(free, int(tuning.memory * GIB)) if tuning.memory else free
    return [Plan(shape, precision, free, tuning.lora, False, group.size, tuning.limits[1]) for precision in precisions]


def _can_calibrate(validation: list[Example]) -> bool:
    accepts = sum(example.accepted for example in validation)
    return min(accepts, len(validation) - accepts) >= MIN_PER_CLASS


def _log_plan(examples: Examples, plan: Plan, longest: int, group: Group, done: int) -> None:
    where = f"{group.size} × {group.device.type}" if group.size > 1 else group.device.type
    if plan.compiled:
        where += ", compiled"
    memory = plan.needed(longest, plan.recomputed(longest)) / GIB
    log.info(
        f"{len(examples.train):,} papers to train on and {len(examples.validation):,} to validate on, of up to "
        f"{longest:,} tokens; {plan.precision} on {where}, in about {memory:.1f} GiB"
    )
    if cut := sum(example.truncated for example in chain(examples.train, examples.validation)):
        alert(f"{cut:,} papers are over the context and lose their end")
    if not _can_calibrate(examples.validation):
        log.warning(f"without {MIN_PER_CLASS} accepts and rejects in `validation`, the model gets no calibration")
    if done:
        log.info(f"resuming after step {done}")


def _calibrate_and_describe(
    tuning: FineTuning, run: dict[str, Any], examples: Examples, scores: list[float]
) -> Trained:
    """Calibrate on the validation scores, and return the model's card with those predictions."""
    # The base, the corpus, the settings and the seed decide the weights, which would take minutes to hash.
    fingerprint = weights_fingerprint(repr((run | {"base": Path(tuning.base).name}, tuning.view)).encode())
    name = tuning.name or f"{Path(absolute(tuning.base)).name.lower()}-{tuning.view}-{fingerprint[1:9]}"
    calibration = Calibration(name, examples.base_rate, 0, model_fingerprint=fingerprint)
    predictions: list[Record] = [
        example.label
        | {"part": "validation", "model": name, "model_fingerprint": fingerprint}
        | {"log_odds": score, "p_accept": sigmoid(score)}
        for example, score in zip(examples.validation, scores, strict=True)
    ]
    if _can_calibrate(examples.validation):
        prior = logit(run.get("natural_rate", 0.5))
        fitted = fit_calibration([record | {"log_odds": record["log_odds"] - prior} for record in predictions])
        calibration = Calibration.from_record(fitted)
        for warning in fitted.get("warnings", ()):
            log.warning(f"the calibration is doubtful: {warning}")
    if tuning.natural:
        calibration = calibration.trained_at(run["natural_rate"])
        predictions = [record | {"training_rate": run["natural_rate"]} for record in predictions]
    predictions = list(map(calibration.apply, predictions))
    figures = card_figures(predictions, tuning.seed)
    card = Card(
        name,
        "transformers",
        tuning.view,
        replace(calibration, base_rate=tuning.base_rate or calibration.base_rate),
        tuning.prompt_texts,
        trained_on=describe_papers([example.label for example in examples.train]) | {"audit": examples.audit},
        settings=run | {"base": tuning.base if run["revision"] else Path(run["base"]).name},
        results={"validation": figures} if figures else {},
        training_papers=pack_fingerprints(example.fingerprints for example in examples.train),
    )
    return Trained.of(card, predictions)


def _save(
    model: Any, weights: dict[str, torch.Tensor] | None, source: Pretrained, run: dict[str, Any], folder: Path
) -> None:
    if run["lora"]:
        adapter = model.peft_config["default"]
        adapter.base_model_name_or_path, adapter.revision = run["base"], run["revision"]
        model.save_pretrained(folder, state_dict=weights, save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)
    else:
        model.save_pretrained(folder, state_dict=weights)
    source.save_inputs(folder)

"""The tuned forward and backward pass, the optimizer and the memory plan, each against the plain way."""

from dataclasses import replace

import pytest
import torch
import transformers
from functorch.compile import nop
from tiny_models import FineTuning, Plain, fine_tune, in_split, planted, write_model
from torch._dynamo.backends.common import aot_autograd

from ps_tools.errors import PsError
from ps_tools.models.hf import attention, network
from ps_tools.models.hf.compiling import should_compile
from ps_tools.models.hf.pretrained import Pretrained
from ps_tools.models.language.base import Prepared
from ps_tools.models.language.images import load
from ps_tools.models.language.prompt import ICLR_PROMPT
from ps_tools.models.scorer import Paper
from ps_tools.papers.marks import mark_clean
from ps_tools.training.tuning.group import Group
from ps_tools.training.tuning.loop import TrainingConfig
from ps_tools.training.tuning.optimizer import AdamW, round_stochastically
from ps_tools.training.tuning.plan import GIB, Plan, Shape, fitting_plan
from ps_tools.training.tuning.trainer import Trainer, WeightedExample

QWEN_3B = Shape(3_085_938_688, 36, 2048, 11008, 256, 151936)
QWEN_7B = Shape(7_615_616_512, 28, 3584, 18944, 512, 152064)
QWEN_VL_7B = replace(QWEN_7B, parameters=8_292_166_656, frozen=676_550_144)


def trainer_and_examples(folder, records, view="text", free=GIB, lora=False):
    source = Pretrained(str(folder))
    encoder, plan = source.encoder(ICLR_PROMPT, view), Plan(Shape.of(source.skeleton), "fp32", free, lora)
    trainer = Trainer(
        source.load(torch.float32), source.image_settings, encoder.decision_ids, plan, Group(torch.device("cpu"))
    )
    encoded = [encoder.encode(Paper.shown(mark_clean(record, ["text"]))) for record in records]
    return trainer, [
        WeightedExample(
            Prepared(each, list(map(load, each.pictures))), record["decision"] == "accept", 1 / len(records)
        )
        for each, record in zip(encoded, records, strict=True)
    ]


def gradients(model):
    return {name: parameter.grad for name, parameter in model.named_parameters() if "visual" not in name}


@pytest.mark.parametrize(("view", "free"), [("text", GIB), ("text", 0), ("pages", GIB)])
def test_gradients_equal_plain_transformers(text_model, vision_model, tmp_path, view, free):
    folder, records = (text_model, planted(3)) if view == "text" else (vision_model, planted(3, tmp_path))
    trainer, weighted = trainer_and_examples(folder, records, view, free)
    assert trainer.plan.recomputed(100) == (0 if free else 2)
    loss, norm = trainer.gradients(weighted)
    plain, losses = Plain(folder), []
    for record in records:
        body = record["text"] if view == "text" else record["text"].replace("Abstract\n\n", "Abstract\n") + "\n"
        losses.append(
            -plain.logits(body, record.get("pages", ())).log_softmax(0)[plain.answers[record["decision"] == "reject"]]
        )
    torch.stack(losses).mean().backward()
    assert loss == pytest.approx(torch.stack(losses).mean().item(), abs=1e-5)
    torch.testing.assert_close(gradients(trainer.model), gradients(plain.model), atol=1e-5, rtol=1e-3)
    assert norm == pytest.approx(torch.nn.utils.get_total_norm(gradients(plain.model).values()).item(), rel=1e-4)
    assert all(p.grad is None for name, p in trainer.model.named_parameters() if "visual" in name)


def test_attention_in_pieces_gives_the_same_gradients(vision_model, tmp_path, monkeypatch):
    trainer, weighted = trainer_and_examples(vision_model, planted(2, tmp_path), "pages", free=0)
    trainer.gradients(weighted)
    expected = gradients(trainer.model)
    trainer.optimizer.forget_gradients()
    monkeypatch.setattr(attention, "holds_all_pairs", lambda heads: True)
    monkeypatch.setattr(attention, "PIECE", 20)
    trainer.gradients(weighted)
    torch.testing.assert_close(gradients(trainer.model), expected)


def test_only_long_work_on_cuda_is_compiled_unasked():
    one_paper, corpus = (QWEN_3B.training_flops(10_000) * count for count in (1, 20_000))
    cuda, cpu = torch.device("cuda"), torch.device("cpu")
    assert should_compile(cuda, None, corpus) and should_compile(cpu, True, 0)
    assert not any(
        [should_compile(cuda, None, one_paper), should_compile(cpu, None, corpus), should_compile(cuda, False, corpus)]
    )


@pytest.mark.parametrize("failing", ["fw_compiler", "bw_compiler"])
def test_a_compiler_that_fails_costs_only_speed(text_model, notes, failing):
    torch.compiler.reset()
    trainer, weighted = trainer_and_examples(text_model, planted(2), free=0)
    expected = trainer.gradients(weighted)
    trainer.optimizer.forget_gradients()
    compilers = dict.fromkeys(["fw_compiler", "bw_compiler"], nop) | {failing: lambda *_: 1 / 0}
    trainer.network.compile_layers(aot_autograd(**compilers))
    assert trainer.gradients(weighted) == pytest.approx(expected) and "cannot compile" in notes[0]


@pytest.mark.parametrize("lora", [False, True])
def test_compiled_layers_give_the_same_and_compile_once_for_all_lengths(tmp_path, lora):
    torch.compiler.reset()
    records = [record | {"text": record["text"] + " dense" * 37 * n} for n, record in enumerate(planted(5))]
    trainer, weighted = trainer_and_examples(write_model(tmp_path, num_hidden_layers=4), records, free=0, lora=lora)
    trainer.gradients(weighted)
    expected, graphs = gradients(trainer.model), []
    trainer.optimizer.forget_gradients()

    def counting(graph, inputs):
        graphs.append(graph)
        # A number passed as a tensor lives on the CPU, and would make a GPU's graph need a C++ compiler.
        assert all(given.ndim for given in inputs if isinstance(given, torch.Tensor))
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    trainer.network.compile_layers(counting)
    trainer.gradients(weighted)
    torch.testing.assert_close(gradients(trainer.model), expected)
    assert len(graphs) == 2
    trainer.optimizer.fuse(counting)
    counts = []
    for step in (1, 2, 3):
        trainer.update(step, 1e-3 / step, trainer.gradients(weighted)[1])
        counts.append(len(graphs))
    assert 2 < counts[0] == counts[-1] <= 4


def test_out_of_memory_recomputes_more_and_changes_nothing(text_model, monkeypatch):
    trainer, weighted = trainer_and_examples(text_model, planted(2))
    expected, calls = trainer.gradients(weighted), []
    trainer.optimizer.forget_gradients()

    def failing(*heads):
        calls.append(1)
        if len(calls) == 3 or len(calls) > 20:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return attention.attend(*heads)

    monkeypatch.setattr(network, "attend", failing)
    assert trainer.gradients(weighted) == expected and trainer.plan.free < GIB
    calls += [1] * 20
    with pytest.raises(PsError, match="`lora=True`"):
        trainer.gradients(weighted)


def test_adamw_equals_torchs():
    torch.manual_seed(0)
    ours = torch.nn.Parameter(torch.randn(400, 500))
    theirs = torch.nn.Parameter(ours.detach().clone())
    optimizer, reference = AdamW([ours], "fp32"), torch.optim.AdamW([theirs], lr=0.01, weight_decay=0)
    for step in range(1, 6):
        ours.grad = torch.randn_like(ours)
        theirs.grad = ours.grad * 0.5
        optimizer.step(step, 0.01, 0.5)
        reference.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("precision", ["mixed", "bf16"])
def test_updates_of_a_millionth_survive_bf16(precision):
    torch.manual_seed(0)
    start = (0.02 + 0.01 * torch.rand(20_000)).bfloat16()
    ours, naive, exact = (
        torch.nn.Parameter(start.to(dtype, copy=True)) for dtype in (torch.bfloat16, torch.bfloat16, torch.float32)
    )
    optimizer, others = AdamW([ours], precision), torch.optim.AdamW([naive, exact], lr=1e-6, weight_decay=0)
    # Long enough for a second moment that was rounded to the nearest to go stale.
    for step in range(1, 1001):
        gradient = 1 + torch.randn(20_000)
        ours.grad, naive.grad, exact.grad = gradient.bfloat16(), gradient.bfloat16(), gradient
        optimizer.step(step, 1e-6)
        others.step()
    moved = [(weights.float() - start.float()).mean().item() for weights in (ours, naive, exact)]
    assert moved[1] == 0 and moved[2] < -5e-4
    if precision == "bf16":
        assert moved[0] == pytest.approx(moved[2], rel=0.02)
    else:
        master = optimizer.state()[0]["master"]
        torch.testing.assert_close(master, exact.data, rtol=0, atol=1e-6)
        assert torch.equal(ours.data, master.bfloat16())


def test_stochastic_rounding_is_unbiased_and_keeps_exact_values():
    torch.manual_seed(0)
    values = torch.tensor([1.0, -1.001, 0.0, 3e-20, -0.5, 1234.5])
    rounded = round_stochastically(values.repeat(100_000, 1)).double()
    torch.testing.assert_close(rounded.mean(0), values.double(), rtol=5e-5, atol=0)
    assert [len(column.unique()) for column in rounded.T] == [1, 2, 1, 2, 1, 2]


def test_the_defaults_are_the_papers():
    assert FineTuning("x").config(QWEN_7B.parameters) == TrainingConfig(2, 32, 1e-6, 42, decay_epochs=3)
    assert FineTuning("x", "pages").config(QWEN_3B.parameters) == TrainingConfig(4, 16, 1e-6, 42)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1e-6)
    (factor,) = transformers.get_cosine_schedule_with_warmup(optimizer, 5, 100).lr_lambdas
    # One step earlier in the warm-up, so that the first batch is not spent at a rate of zero.
    expected = [1e-6 * factor(step if step <= 5 else step - 1) for step in range(1, 101)]
    assert [TrainingConfig(2, 32, 1e-6, 42).rate_at(step, 100) for step in range(1, 101)] == pytest.approx(expected)


def test_the_plan_for_one_80_gb_card():
    def plan(shape, free=78, **options):
        plans = [Plan(shape, precision, free * GIB, compiled=True, **options) for precision in ("mixed", "bf16")]
        return fitting_plan(plans, 24_480, "cuda")

    assert [plan(shape).precision for shape in (QWEN_3B, QWEN_7B, QWEN_VL_7B)] == ["mixed", "bf16", "bf16"]
    assert plan(QWEN_7B, processes=4).precision == "mixed"
    assert (
        plan(QWEN_3B).recomputed(4000) == 0 < plan(QWEN_3B).recomputed(12_288) < 18 < plan(QWEN_3B).recomputed(24_480)
    )
    with pytest.raises(PsError, match=r"24\.0 GiB is free.*`lora=True`"):
        plan(QWEN_3B, 24)
    assert plan(QWEN_3B, 24, lora=True).fits(24_480)
    alone, one_of_four = (Plan(QWEN_7B, "bf16", 78 * GIB, processes=count, reply_tokens=1) for count in (1, 4))
    assert one_of_four.needed(9000, 28) - alone.needed(9000, 28) == pytest.approx(2 * QWEN_7B.parameters)
    with pytest.raises(PsError, match=r"`lora=True`.*or a larger card"):
        plan(QWEN_7B, processes=4, reply_tokens=4096)


@pytest.mark.parametrize(("shape", "lora"), [(QWEN_3B, False), (QWEN_7B, True), (QWEN_VL_7B, True)])
def test_the_documented_grpo_runs_fit_one_80_gb_card_with_their_replies(shape, lora):
    plan = Plan(shape, "mixed", 78 * GIB, lora, reply_tokens=4096)
    assert plan.fits(25_480 + 4096)
    assert plan.needed(9000, 28) - replace(plan, reply_tokens=96).needed(9000, 28) > 4000 * shape.vocabulary * 8


class Card:
    """A device's memory, counted on the CPU: what autograd keeps, and a constant for the rest."""

    def __init__(self, size):
        self.size, self.peaks = size, []

    def least_free_during(self, device, work):
        passes = []

        def keep(tensor):
            if not isinstance(tensor._base if tensor._base is not None else tensor, torch.nn.Parameter):
                passes[-1][tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor.detach()

        def begin(module, given):
            if isinstance(module, network.Network):
                passes.append({})

        with (
            torch.autograd.graph.saved_tensors_hooks(keep, lambda kept: kept),
            torch.nn.modules.module.register_module_forward_pre_hook(begin),
        ):
            work()
        self.peaks.append(max(sum(kept.values()) for kept in passes))
        return self.size - self.peaks[-1]


def test_the_plan_starts_safe_and_then_goes_by_what_it_measures(tmp_path, monkeypatch):
    records = [record | {"text": record["text"] + " dense" * 300} for record in planted(1)]
    trainer, (example,) = trainer_and_examples(write_model(tmp_path, num_hidden_layers=12), records, free=10**6)
    # An estimate that is several times too hopeful.
    trainer.plan = replace(trainer.plan, shape=replace(trainer.plan.shape, inner=1, hidden=16))
    card, trainer._set_aside = Card(10**7), 0
    monkeypatch.setattr("ps_tools.training.tuning.trainer.least_free_during", card.least_free_during)
    trainer.measure_memory(example.paper)
    assert card.peaks[0] < card.peaks[1] and all(each.grad is None for each in trainer.optimizer.parameters)
    assert 0 < card.least_free_during(None, lambda: trainer.gradients([example])) < card.size / 3
    assert trainer.plan.recomputed(20) == 0 < trainer.plan.recomputed(len(example.paper.encoded.ids))


def test_the_default_gpu_configuration_runs_from_end_to_end(tmp_path, monkeypatch):
    """bf16 with master weights, compiled layers and steps, attention in cuDNN's lengths, a measured plan, and a resume."""
    torch.compiler.reset()
    card, graphs, stepped = Card(GIB), [], attention.attend_in_steps

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def stop(entry):
        if entry["step"] == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("ps_tools.training.fine_tuning.has_fast_bf16", lambda device: True)
    monkeypatch.setattr(
        "ps_tools.training.fine_tuning.should_compile",
        lambda _, asked, work: should_compile(torch.device("cuda"), asked, work),
    )
    monkeypatch.setattr("ps_tools.models.hf.compiling.MIN_OPERATIONS_TO_COMPILE", 1e6)
    monkeypatch.setattr("ps_tools.models.hf.compiling.BACKEND", backend)
    monkeypatch.setattr("ps_tools.training.tuning.trainer.least_free_during", card.least_free_during)
    monkeypatch.setattr("ps_tools.training.tuning.trainer.free_bytes", lambda device: GIB)
    monkeypatch.setattr(
        network, "attend", lambda q, k, v: stepped(q, k, v, 256) if len(q) == len(k) else attention.attend(q, k, v)
    )
    base, papers = write_model(tmp_path / "base", num_hidden_layers=4), in_split(planted(16), "train")
    tuning = FineTuning(str(base), lr=3e-3, epochs=8, batch_size=8, checkpoint_every=2, memory=1)
    with pytest.raises(KeyboardInterrupt):
        fine_tune(papers, tmp_path / "model", tuning, report=stop)
    entries = []
    trained = fine_tune(papers, tmp_path / "model", tuning, report=entries.append)
    assert trained.card.settings["precision"] == "mixed" and len(graphs) >= 3 and len(card.peaks) == 4
    assert entries[0]["step"] == 3 and entries[-1]["loss"] < entries[0]["loss"] / 2

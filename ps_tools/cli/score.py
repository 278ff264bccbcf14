"""ps-score."""

from typing import Any

import click

import ps_tools as ps
from ps_tools.arguments import refuse
from ps_tools.cli import options
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of, chat_options, refuse_chat_options
from ps_tools.cli.contract import Run, command
from ps_tools.records.fields import AGENT, API

_OF_THE_MODEL = ("view", "max_tokens", "max_reply_tokens", "device", "threads", "compiled", "prompt", "transform")


@command(
    "ps-score",
    examples=[
        "ps-render paper.pdf | ps-score --calibrate",
        "ps-score abstracts.csv --map 'id=Paper ID' --base-rate 0.25 -o scored.csv",
        "ps-score paper.pdf --model iclr-vision-7b --calibrate",
        "ps-score test.jsonl --model api:deepseek/deepseek-v4-pro --max-cost 5 -o prompted.jsonl",
    ],
    papers=True,
    input_option="list_models",
)
@options.model
@click.option("--list-models", is_flag=True, help="List the named models, recommend one for this machine, and stop.")
@options.view
@options.max_tokens
@click.option(
    "--prompt",
    metavar="NAME",
    help="iclr or general. For api:NAME: rating, boxed, reasoning, structured or pdr, each also with -critical, or a file.",
)
@options.transform
@options.device
@options.compiled
@options.option("--threads", metavar="N", help="On a CPU. By default, one a physical core.")
@click.option("--calibrate", is_flag=True, help="Add a probability at the base rate, by the model's own calibration.")
@options.calibration
@options.base_rate
@options.jobs
@options.timeout
@options.option("--temperature", help="For api:NAME. By default the server's own, or 1 with --samples.")
@click.option("--examples", type=options.RECORDS, help="Papers with decisions, which every request shows first.")
@options.option("--samples", metavar="N", help="Draw this many replies for each paper.")
@options.option("--combine", help="How the samples become one call. By default, majority.")
@chat_options
def main(run: Run, model: str = "builtin", **given: Any) -> None:
    """Predict each paper's accept or reject decision.

    The model sees only anonymized text: a paper that has not been through ps-render is rendered first. The
    built-in model reads the full text or, when there is no body, the title and abstract. --calibration and
    --base-rate each imply --calibrate.

    --model api:NAME sends each paper to a chat server, as ps-judge does, and asks for a 1-10 rating and a decision.
    The options from --temperature on are for that. --model agent:COMMAND runs your own coding agent once a paper, in a
    fresh folder that is no sandbox.
    """
    from ps_tools.cli.tables.probabilities import MODELS_TABLE, RATING_TABLE, probability_table

    if given.get("list_models"):
        run.write(ps.list_models.stream(), MODELS_TABLE)
        return
    run.reader.expand(run.operands)  # a mistyped file is found before a model loads
    calibrated = any(name in given for name in ("calibrate", "calibration", "base_rate"))
    if model.startswith((API, AGENT)):
        chat = chat_of(run, given, model)
        table = probability_table([], calibrated) if calibrated else RATING_TABLE
        run.write(ps.score.stream(run.input, chat, **given), ESTIMATE_TABLE if chat.dry_run else table)
        return
    refuse_chat_options(given, "--model api:NAME", but="max_reply_tokens")
    refuse("--model api:NAME", **{name: given.get(name) for name in ("temperature", "examples", "samples", "combine")})
    scorer = ps.load_model(model, **{name: given.pop(name) for name in _OF_THE_MODEL if name in given})
    run.write(ps.score.stream(run.input, scorer, **given), probability_table(scorer.cards, calibrated))


if __name__ == "__main__":
    main(prog_name=main.name)

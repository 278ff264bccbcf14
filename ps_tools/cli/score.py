"""The command ps-score."""

from typing import Annotated, Any

import ps_tools as ps
from ps_tools.cli.chat_options import ESTIMATE_TABLE, chat_of, refuse_chat_options
from ps_tools.cli.contract import Run, command
from ps_tools.options.declaring import Option, options_of
from ps_tools.records.fields import AGENT, API


@command(
    "ps-score",
    ps.score,
    ps.Chat,
    examples=[
        "ps-render paper.pdf | ps-score --calibrate",
        "ps-score abstracts.csv --map 'id=Paper ID' --base-rate 0.25 -o scored.csv",
        "ps-score paper.pdf --model iclr-vision-7b --calibrate",
        "ps-score test.jsonl --model api:deepseek/deepseek-v4-pro --max-cost 5 -o prompted.jsonl",
    ],
    papers=True,
    input_option="list_models",
)
def main(
    run: Run,
    model: str = "builtin",
    list_models: Annotated[bool, Option("List the named models, recommend one for this machine, and stop.")] = False,
    **options: Any,
) -> None:
    """Predict each paper's accept or reject decision.

    The model sees only anonymized text: a paper that has not been through ps-render is rendered first. The
    built-in model reads the full text or, when there is no body, the title and abstract. --calibration and
    --base-rate each imply --calibrate.

    --model api:NAME sends each paper to a chat server, as ps-judge does, and asks for a 1-10 rating and a decision.
    --model agent:COMMAND runs your own coding agent once a paper, in a fresh folder that is no sandbox.
    """
    from ps_tools.cli.tables.probabilities import RATING_TABLE, models_table, probability_table

    if list_models:
        models = list(ps.list_models.stream())
        run.write(models, models_table(models))
        return
    run.reader.expand(run.operands)  # a mistyped file is found before a model loads
    calibrated = any(name in options for name in ("calibrate", "calibration", "base_rate"))
    if model.startswith((API, AGENT)):
        chat = chat_of(run, options, model)
        table = probability_table([], calibrated) if calibrated else RATING_TABLE
        run.write(ps.score.stream(run.input, chat, **options), ESTIMATE_TABLE if chat.dry_run else table)
        return
    refuse_chat_options(options, "--model api:NAME", but="max_reply_tokens")
    scorer = ps.load_model(model, **{name: options.pop(name) for name in options_of(ps.load_model) if name in options})
    run.write(ps.score.stream(run.input, scorer, **options), probability_table(scorer.cards, calibrated))

"""The command ps-calibrate."""

from dataclasses import replace
from typing import Annotated, Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.errors import PsError
from ps_tools.options.declaring import Option, refuse


@command(
    "ps-calibrate",
    ps.calibrate,
    ps.fit_calibration,
    examples=[
        "ps-score validation.jsonl | ps-calibrate --fit -o calibration.json",
        "ps-calibrate prompted-validation.jsonl --fit --tune-threshold -o calibration.json",
        "ps-calibrate scored.jsonl --calibration calibration.json --base-rate 0.25",
    ],
)
def main(
    run: Run,
    fit: Annotated[bool, Option("Fit a calibration to scored records with decisions, and write it.")] = False,
    **options: Any,
) -> None:
    """Fit a calibration, or turn scores into probabilities with one.

    p_calibrated = sigmoid(log_odds / temperature + logit(base rate)). A fit uses the records' own accept rate,
    so give it papers at their natural rate that the model was not trained on. With neither --fit nor
    --calibration, the built-in models' own calibrations are applied.
    """
    from ps_tools.cli.tables.probabilities import CALIBRATION_TABLE, probability_table

    if not fit:
        refuse("--fit", **{name: options.get(name) for name in ("method", "score", "tune_threshold", "labels")})
        fields = set()
        if "calibration" in options:
            options["calibration"].reader = replace(run.reader, strict=True, lenient_columns=True)
            fields = {calibration.get("score_field") or "log_odds" for calibration in options["calibration"]}
        # The built-in models' track records are of their log-odds.
        table = probability_table(None if fields <= {"log_odds"} else [], calibrated=True)
        run.write(ps.calibrate.stream(run.input, **options), table)
        return
    if "calibration" in options or "base_rate" in options:
        raise PsError("--fit uses the records' own rate. Give --calibration and --base-rate when applying it.")
    run.write([ps.fit_calibration(run.input, **options)], CALIBRATION_TABLE, single=True)

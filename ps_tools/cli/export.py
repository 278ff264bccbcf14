"""The command ps-export."""

from typing import Any

import ps_tools as ps
from ps_tools.cli.contract import Run, command
from ps_tools.cli.tables.artifacts import EXPORTED
from ps_tools.progress import log


@command(
    "ps-export",
    ps.export,
    examples=[
        "ps-export iclr-text-3b model.gguf",
        "ps-export my-model model.gguf --quant q8_0 --check validation.jsonl",
    ],
    papers=True,
    operands="MODEL FILE.gguf",
)
def main(run: Run, **options: Any) -> None:
    """Write a model as a GGUF file, for a machine without torch.

    Where torch is installed, ps-score runs the model itself offline, faster and in less memory.

    MODEL is a folder from ps-train, a hub name or an alias. The file holds the model's prompt, view and
    calibration. A vision model also gets a projector, mmproj-FILE.gguf. The card is written as one record.
    """
    model, target = run.operands
    card = ps.export(model, target, **options)
    if (checked := card["results"].get("export_check")) and not checked["passed"]:
        run.check_found = True
        is_quantized = card["settings"]["quant"].startswith("q")
        log.info(
            f"a score moved by {checked['largest_change']:.3g} log-odds, over the tolerance of {checked['tolerance']:g}. "
            + ("Use a larger --quant." if is_quantized else "Score with the original, or raise --tolerance.")
        )
    run.write([card], EXPORTED, single=True)

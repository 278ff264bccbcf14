"""The function behind ps-export. The conversion code is imported only when it runs."""

from functools import partial
from pathlib import Path
from typing import Annotated

from ps_tools.errors import arg
from ps_tools.options.declaring import Option, operand, refuse
from ps_tools.options.shared import TOKENS, Device, Input, Labels, View
from ps_tools.options.values import NOT_NEGATIVE, Choice, Paths
from ps_tools.records.fields import Record
from ps_tools.records.inputs import read_labelled
from ps_tools.records.results import gives_summary

_CHECKING = "Checking the export"


@gives_summary
def export_model(
    model: Annotated[str | Path, operand("A folder from `train`, a hub name or an alias.")],
    target: Annotated[str | Path, operand("The .gguf file to write.")],
    quant: Annotated[
        str,
        Option(
            "The number format. The smaller ones move scores enough to reorder papers, so check them.",
            Choice("f32", "f16", "q8_0", "q4_k_m"),
        ),
    ] = "f16",
    *,
    check: Annotated[
        Input | None,
        Option(
            "Score these papers with both models. The comparison goes into the card, and their decisions refit the temperature.",
            Paths.PAPERS,
            group=_CHECKING,
        ),
    ] = None,
    tolerance: Annotated[
        float, Option("The largest change in log-odds with which the check passes.", NOT_NEGATIVE, group=_CHECKING)
    ] = 0.1,
    max_tokens: Annotated[
        int | None,
        Option(
            "Read only this many tokens of each paper, which is quicker and refits nothing.", TOKENS, group=_CHECKING
        ),
    ] = None,
    labels: Labels = None,
    view: View = None,
    device: Device = None,
    llama_cpp: Annotated[
        str | Path | None, Option("Take the converter from this llama.cpp folder, and not through pip.", Paths.FOLDER)
    ] = None,
) -> Record:
    """Write a model as a GGUF file for a machine without torch, with any projector beside it. Return the card, with `file`."""
    if check is None:
        refuse(arg("check"), labels=labels, max_tokens=max_tokens)
    from ps_tools.models.export_check import Check
    from ps_tools.models.gguf_conversion import convert_model

    read_check = None
    if check is not None:
        read_check = partial(Check, read_labelled(check, labels, carried=["split"]), max_tokens=max_tokens)
    converter = Path(llama_cpp) if llama_cpp else None
    return convert_model(str(model), Path(target), quant, view, converter, read_check, tolerance, device or "auto")

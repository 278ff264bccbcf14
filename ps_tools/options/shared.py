"""The options that mean the same in several functions, and the headings that group them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from ps_tools.options.declaring import Option, operand
from ps_tools.options.values import INNER_SHARE, SECONDS, Choice, Paths, Range, count

Input: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A path, a dict, a DataFrame, or an iterable of paths or dicts, such as another function's result."""

LANGUAGE_MODEL = "For a language model"
LOCAL_MODEL = "For a language model on this machine"
CHAT_SERVER = "Chat server, log and cost"
RUNNING = "Workers"
ROOT_HELP = "The folder of the files that the input names. A row that names none gets ID.pdf there."
INPUT_OUTPUT = "Input and output"

DEFAULT_TIMEOUT = 120.0
OPENROUTER_URL = "https://openrouter.ai/api/v1"
VIEWS = Choice("text", "abstract", "pages", "panel")
DEVICES = Choice("auto", "cpu", "cuda", "mps")
TRANSFORMS = Choice("statistics", "review", "text-before", "text-after", "thinking", "reversed")
TOKENS = count(1, 2**20)

Papers = Annotated[
    Input,
    operand("PDF, markdown, text or LaTeX files, folders of them, or records with a `pdf`, `text` or `abstract`."),
]
Labels = Annotated[
    Input | None,
    Option(
        "Take each paper's decision, rating, year and venue from these records, by id.", Paths.RECORDS, repeatable=True
    ),
]
BaseRate = Annotated[
    float | None,
    Option("The venue's acceptance rate. By default the calibration's own, which is 0.31 when built in.", INNER_SHARE),
]
CalibrationFile = Annotated[
    Input | None, Option("Apply this fitted calibration, and not the model's own.", Paths.RECORDS)
]
OutDir = Annotated[
    str | Path | None, Option("The folder for the files that are made. By default, the user's cache.", Paths.NEW_FOLDER)
]
MirrorUrl = Annotated[str | None, Option("A mirror or a stand-in to ask in the place of the service.", metavar="URL")]
Retriever = Annotated[
    str, Option("How to search: bm25, or the hub name or folder of a sentence-embedding model.", metavar="NAME")
]
RatingMethod = Annotated[
    str,
    Option(
        "sample gives intervals that hold at any spread. laplace is the protocol's own approximation.",
        Choice("sample", "laplace"),
    ),
]

View = Annotated[
    str | None,
    Option(
        "What the model is shown. By default what it was trained on, or else the text.", VIEWS, group=LANGUAGE_MODEL
    ),
]
MaxTokens = Annotated[
    int | None,
    Option(
        "The most tokens that the model reads; a longer paper loses its end. By default, a local model's own limit.",
        TOKENS,
        group=LANGUAGE_MODEL,
    ),
]
MaxReplyTokens = Annotated[
    int | None,
    Option(
        "The longest reply, with its reasoning. By default 8,192 from a server; in GRPO 4,096, or 2,046 with images.",
        TOKENS,
        group=LANGUAGE_MODEL,
    ),
]
Device = Annotated[
    str | None, Option("Where the model runs. By default auto, which prefers a GPU.", DEVICES, group=LOCAL_MODEL)
]
Threads = Annotated[
    int | None, Option("Threads on a CPU. By default, one for each physical core.", count(1, 1024), group=LOCAL_MODEL)
]
Compiled = Annotated[
    bool | None,
    Option(
        "Compile the layers, which takes a minute. By default only on CUDA, for work long enough to gain by it.",
        group=LOCAL_MODEL,
        flags=["--compile"],
    ),
]
Transform = Annotated[
    str | Sequence[str],
    Option(
        f"Change what the model is shown, by {TRANSFORMS}.",
        TRANSFORMS,
        metavar="NAME",
        repeatable=True,
        group=LOCAL_MODEL,
    ),
]

Jobs = Annotated[
    int | None,
    Option(
        "How many papers are read at a time. By default, one for each core.",
        count(1, 1024),
        group=RUNNING,
        flags=["-j", "--jobs"],
    ),
]
Timeout = Annotated[
    float | None,
    Option(
        f"Fail a paper that takes more seconds than this to read. By default {DEFAULT_TIMEOUT:g}, or 1800 with MinerU.",
        SECONDS,
        metavar="SECONDS",
        group=RUNNING,
    ),
]
ClusterAddress = Annotated[
    str | None,
    Option(
        "Hand the papers to this Dask scheduler, or to the one that a .json scheduler file names.",
        metavar="ADDRESS",
        group=RUNNING,
    ),
]

Seed = Annotated[int, Option("Decides all randomness.", Range(0, whole=True), group=INPUT_OUTPUT)]
Fields = Annotated[
    Sequence[str],
    Option("Write only these fields, and any that qualify them.", metavar="A,B.C", repeatable=True, group=INPUT_OUTPUT),
]
Sort = Annotated[
    Sequence[str],
    Option("Order the records by this field; -FIELD descends.", metavar="FIELD", repeatable=True, group=INPUT_OUTPUT),
]
Top = Annotated[int | None, Option("Write only the first so many records.", count(), group=INPUT_OUTPUT)]

"""How an audit's signals look in a terminal."""

from ps_tools.cli.tables.drawing import Table
from ps_tools.records.fields import Record


def _rows(result: Record) -> list[list[str]]:
    name = result["signal"]
    if result["accept"] is None:
        return [[name, "", "", "", "not measurable"]]
    style = {"words": ",.0f", "introduction_height": ".3f"}.get(name, ".1%")
    if result["leak"]:
        verdict = "leak, allowed" if result["allowed"] else "LEAK"
    elif result["p_holm"] is None:
        verdict = "never a leak"
    else:
        verdict = "could be chance" if result["large"] else "ok"
    p = "" if result["p_holm"] is None else f"{result['p_holm']:.2g}"
    return [[name, f"{result['accept']:{style}}", f"{result['reject']:{style}}", p, verdict]]


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"


def _memory_rows(result: Record) -> list[list[str]]:
    name = result["signal"]
    label = f"{result[result['by']]}: {name}" if "by" in result else name
    if not result["n"]:
        return [[label, "0", "no reply was usable" if result["unanswered"] else "needs full texts", "", ""]]
    if name == "abstract_completion":
        found = f"ROUGE-L {result['rouge_l']:.3f}; {_share(result['recited'])} recited"
    elif name == "recognition":
        sides = ("recognized", "unrecognized")
        found = "; ".join(
            f"{_share(result[f'accuracy_{side}'])} right on {result[f'n_{side}']} {side}" for side in sides
        )
    elif result["claims"]:
        right, balanced = (_share(result[f"{kind}accuracy_when_claimed"]) for kind in ("", "balanced_"))
        found = f"claims {_share(result['claim_rate'])}; {right} right"
        if result["balanced_accuracy_when_claimed"] is not None:
            found += f", {balanced} balanced"
    else:
        found = "claims none"
    if result["leak"]:
        verdict = "remembers, allowed" if result["allowed"] else "REMEMBERS"
    elif result["p"] is None:
        verdict = ""
    else:
        verdict = "could be chance" if result["large"] else "ok"
    return [[label, str(result["n"]), found, "" if result["p_holm"] is None else f"{result['p_holm']:.2g}", verdict]]


SIGNALS = Table(["Signal", "Accepts", "Rejects", "Holm p", ""], _rows)
MEMORY = Table(
    ["Cue", "Papers", "Found", "Holm p", ""],
    _memory_rows,
    lambda _: ["A judge can know an outcome without saying so: also read auc_given_rating in ps-eval."],
)

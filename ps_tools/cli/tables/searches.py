"""How reranked papers, and their recall, look in a terminal."""

from collections.abc import Iterator

from ps_tools.cli.tables.drawing import Table, cell, paper_name
from ps_tools.records.fields import Record


def candidate_table(with_query: bool) -> Table:
    def rows(record: Record) -> list[list[str]]:
        query = [cell(record["query"], 24)] if with_query else []
        if record["rank"] is None:
            return [[paper_name(record), *query, "", cell(record["score"]), "?", ""]]
        merit = f"pctl {record['percentile']:.0f}" if record.get("p_accept") is None else f"{record['p_accept']:.2f}"
        figures = [str(record["rank"]), cell(record["score"]), merit, f"{record['blend']:+.3f}"]
        return [[paper_name(record), *query, *figures]]

    return Table(["Paper", *(["Query"] if with_query else []), "Rank", "Score", "Merit", "Blend"], rows)


def _recall_rows(result: Record) -> list[list[str]]:
    ends = " to ".join(f"{end:+.3f}" for end in result["recall_delta_ci"] or ())
    return [
        [
            f"Recall@{result['k']}",
            f"{result['recall_before']:.3f}",
            f"{result['recall_after']:.3f}",
            f"{result['recall_delta']:+.3f}",
            ends,
        ]
    ]


def _recall_footnotes(result: Record) -> Iterator[str]:
    chosen = f", chosen on {result['queries_for_weight']:,} others" if result["queries_for_weight"] else ""
    yield f"Queries averaged: {result['queries']:,}. The weight is {result['weight']:g}{chosen}."


RECALL = Table(["", "Before", "After", "Gain", "95% interval"], _recall_rows, _recall_footnotes)

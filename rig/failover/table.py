"""Turns the measurements, one JSON object a line, into a Markdown table."""

import json
import sys
from dataclasses import dataclass

from measure import INTERVAL, PATIENCE


@dataclass
class Result:
    side: str
    event: str
    gap_ms: int | None
    survived: float

    def gap(self) -> str:
        if self.gap_ms is None:
            return f"over {PATIENCE} s"
        return f"{self.gap_ms:,} ms"

    def bounded_gap_ms(self) -> float:
        """Within what the probes can tell."""
        return PATIENCE * 1000 if self.gap_ms is None else max(self.gap_ms, INTERVAL * 1000)


def ratio(neutron: Result, baryon: Result) -> str:
    is_more = neutron.gap_ms is None or baryon.gap_ms == 0
    is_less = baryon.gap_ms is None or neutron.gap_ms == 0
    if is_more and is_less:
        return "unknown"
    bound = "over " if is_more else "under " if is_less else ""
    return f"{bound}{neutron.bounded_gap_ms() / baryon.bounded_gap_ms():,.1f}×"


def row(results: list[Result]) -> dict[str, str]:
    cells = {"Event": results[0].event}
    cells |= {f"{result.side.title()}'s gap": result.gap() for result in results}
    cells |= {f"Connections kept by {result.side.title()}": f"{result.survived:.1%}" for result in results}
    return cells | ({"Ratio of the gaps": ratio(*results)} if len(results) == 2 else {})


def main() -> None:
    events = dict[str, list[Result]]()
    for line in sys.stdin:
        result = Result(**json.loads(line))
        events.setdefault(result.event, []).append(result)
    if rows := [row(results) for results in events.values()]:
        columns = list(rows[0])
        print("|", " | ".join(columns), "|")
        print("|---" + "|--:" * (len(columns) - 1) + "|")
        for cells in rows:
            print("|", " | ".join(cells.get(column, "") for column in columns), "|")


main()

"""Sends the same seeded requests to Baryon and to real Neutron, and reports each kind of difference.

scripts/differential starts both and runs this.
"""

import argparse
import collections
import dataclasses
import json
import pathlib
import sys

import northbound
import northbound_deliberate
import tape
from deliberate import CASES
from identity import Keystone
from replay import Replay
from service import Service

import takeover

# Each round has projects of its own, so that lists stay short.
ROUND = 500
DOCS = pathlib.Path(__file__).parents[4] / "docs"


@dataclasses.dataclass
class Tally:
    statuses: collections.Counter = dataclasses.field(default_factory=collections.Counter)
    listed: collections.Counter = dataclasses.field(default_factory=collections.Counter)
    unlisted: dict = dataclasses.field(default_factory=dict)
    left_out: int = 0

    def add(self, place, request, theirs, found):
        self.statuses[theirs.status] += 1
        self.listed.update({case for case, _ in found if case})
        for difference in (difference for case, difference in found if not case):
            kind = (request.method, request.kind, difference.what)
            self.unlisted.setdefault(kind, []).append((place, request, difference))

    def print(self):
        for case, count in self.listed.most_common():
            print(f"{count} x listed: {case}")
        for (method, kind, what), found in sorted(self.unlisted.items()):
            place, request, difference = min(found, key=lambda it: len(json.dumps(it[1].body)))
            print(f"{len(found)} x {method} {kind}: {what}\n    {place} {request}\n    {difference}")
        print(
            f"{self.statuses.total()} requests compared, answered {dict(sorted(self.statuses.items()))}, "
            f"and {self.left_out} left out: {len(self.unlisted)} unlisted differences"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("keystone", "password", "baryon", "baryon-nb", "neutron", "neutron-nb", "binary"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--config", type=pathlib.Path, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--tapes", type=pathlib.Path)
    options = parser.parse_args()

    for page, cases in ((DOCS / "api.md", CASES), (DOCS / "ovn.md", northbound_deliberate.CASES)):
        if unexplained := [case for case in cases if f"| {case} |" not in page.read_text()]:
            sys.exit(f"{page} lacks a row for each of {unexplained}")

    keystone, tally, number = Keystone(options.keystone, options.password), Tally(), 0
    while (missing := options.requests - tally.statuses.total()) > 0:
        callers, seed = keystone.new_callers(), f"{options.seed}/{number}"
        kept = options.tapes and options.tapes / f"{options.seed}-{number}.json"
        neutron = Service(options.neutron, callers)
        if kept and not kept.exists():
            tape.save(tape.record(neutron, seed, ROUND), kept)
        exchanges = tape.load(kept) if kept else tape.record(neutron, seed, min(ROUND, missing))
        Replay(seed, Service(options.baryon, callers), tally).play(exchanges)
        number += 1
    tally.print()

    is_imported = takeover.check(options, callers["member"].name)

    callers = keystone.new_callers()
    baryon, neutron = Service(options.baryon, callers), Service(options.neutron, callers)
    rows = northbound.compare((baryon, options.baryon_nb), (neutron, options.neutron_nb))
    print(*rows, f"{len(rows)} unlisted differences in the northbound databases", sep="\n")
    sys.exit(1 if tally.unlisted or rows or not is_imported else 0)


if __name__ == "__main__":
    main()

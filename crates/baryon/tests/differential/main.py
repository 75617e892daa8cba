"""Sends the same seeded requests to Baryon and to real Neutron, and reports each kind of difference.

scripts/differential starts both and runs this.
"""

import argparse
import collections
import json
import random
import sys

from compare import differences
from deliberate import is_deliberate
from identity import Keystone
from service import Service
from users import Users


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("keystone", "password", "baryon", "neutron"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--requests", type=int, default=10_000)
    options = parser.parse_args()

    keystone = Keystone(options.keystone, options.password)
    statuses, found, sent = collections.Counter(), {}, 0
    # Each round has projects of its own, so that lists stay short.
    while sent < options.requests:
        callers = keystone.new_callers()
        sides = [Service(url, callers) for url in (options.baryon, options.neutron)]
        users = Users(random.Random(f"{options.seed}/{sent}"))
        for request in users.act(min(500, options.requests - sent)):
            ours, theirs = answers = [side.send(request) for side in sides]
            sent += 1
            statuses[theirs.status] += 1
            for what, detail in differences(request, ours, theirs):
                if not is_deliberate(request, what, ours, theirs):
                    found.setdefault((request.method, request.kind, what), []).append((request, detail))
            users.learn(request, answers)
            for side, answer in zip(sides, answers, strict=True):
                side.learn(request, answer, kept=ours.is_success and theirs.is_success)
        for side in sides:
            side.unshare()

    for (method, kind, what), cases in sorted(found.items()):
        request, detail = min(cases, key=lambda case: len(json.dumps(case[0].body)))
        print(f"{len(cases)} x {method} {kind}: {what}\n    {request}\n    {detail}")
    print(f"{sent} requests, answered {dict(sorted(statuses.items()))}: {len(found)} unlisted differences")
    sys.exit(1 if found else 0)


if __name__ == "__main__":
    main()

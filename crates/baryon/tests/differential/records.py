"""The records that Neutron has made in this round, from which requests pick."""

import dataclasses
import json
import re

from resources import KINDS


@dataclasses.dataclass
class Record:
    handle: str
    role: str
    collection: str
    # Its attributes in the last answer that had them.
    shown: dict

    @property
    def path(self):
        return f"{self.collection}/{self.handle}"

    @property
    def network(self):
        return self.handle if self.collection == "networks" else self.shown.get("network_id")


class Records:
    def __init__(self, random):
        self.random, self.of, self.made = random, {kind: [] for kind in KINDS}, dict.fromkeys(KINDS, 0)
        # These are there for the others to use, and are left as they are.
        self.fixtures = set()

    def new_handle(self, kind):
        self.made[kind] += 1
        return f"@{kind}{self.made[kind] - 1}"

    def learn(self, request, answer):
        if not answer.is_success or request.kind not in KINDS:
            return
        records = self.of[request.kind]
        if request.names:
            found = next(iter(answer.body.values()))
            for handle, shown in zip(
                request.names, found if isinstance(found, list) else [found], strict=False
            ):
                records.append(Record(handle, request.role, request.path.partition("?")[0], shown))
        for record in [record for record in records if record.path == request.path]:
            if request.method == "DELETE":
                records.remove(record)
            else:
                record.shown = answer.body[request.kind]

    def changeable(self, kind):
        return [record for record in self.of[kind] if record.handle not in self.fixtures]

    def mostly(self, records, test):
        likely = [record for record in records if test(record)]
        return likely if likely and self.random.random() < 0.85 else records

    def pick(self, role, kind, to_change=False, network=None):
        """Mostly one of the caller's newest, and mostly a subnet or a segment of the given network."""
        known = self.changeable(kind) if to_change else self.of[kind]
        if kind in ("subnet", "segment"):
            known = self.mostly(known, lambda record: record.network == network)
        choices = self.mostly(known, lambda record: record.role == role)[-5:]
        nothing = Record("@nothing", role, re.sub(r"@\w+", "@nothing", KINDS[kind].path), {})
        return self.random.choice(choices if choices and self.random.random() < 0.98 else [nothing])

    def filled(self, role, value, to_change=False, network=None):
        """The value with a record in place of each `@kind`."""

        def handle(match):
            nonlocal network
            kind, number = match.groups()
            picked = (
                self.pick(role, kind, to_change, network).handle if kind in KINDS and not number else match[0]
            )
            network = picked if kind == "network" else network
            return picked

        return json.loads(re.sub(r"@([a-z_]+)(\d*)", handle, json.dumps(value)))

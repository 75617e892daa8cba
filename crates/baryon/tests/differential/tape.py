"""A round of requests with Neutron's answers. It depends on Neutron alone, so it can be used again."""

import dataclasses
import itertools
import json
import random

from service import Answer, Request
from users import Users


def record(neutron, seed, length):
    users, tape = Users(random.Random(seed)), []
    try:
        for request in itertools.islice(users.act(), length):
            answer = neutron.send(request)
            users.records.learn(request, answer)
            tape.append((request, answer))
    finally:
        neutron.end_round()
    return tape


def save(tape, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(tape, default=dataclasses.asdict))


def load(path):
    return [(Request(**request), Answer(**answer)) for request, answer in json.loads(path.read_text())]

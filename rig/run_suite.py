"""Runs Tempest test classes in parallel and writes one 'ok|fail|skip|lacking TAB id' line per test.

Called by ./tempest, which prepares the configuration. A class whose setup fails or skips is
reported test by test, so every run lists the same ids. Results are written as classes finish.
"""

import argparse
import collections
import concurrent.futures
import importlib
import multiprocessing
import os
import re
import sys
import unittest
from collections.abc import Iterator

SUITES = ("tempest.api.network", "neutron_tempest_plugin.api")
LACKS_EXTENSION = re.compile(r"extension", re.IGNORECASE)
# One list of tests for each class, filled before the workers fork.
BATCHES: list[list[unittest.TestCase]] = []


def name(test: unittest.TestCase) -> str:
    return re.sub(r"\[.*\]", "", test.id())


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def discover() -> Iterator[unittest.TestCase]:
    loader = unittest.TestLoader()
    for package in SUITES:
        start = importlib.import_module(package).__path__[0]
        top = os.path.normpath(start + "/.." * len(package.split(".")))
        yield from flatten(loader.discover(start, top_level_dir=top))
    if loader.errors:
        sys.exit("\n".join(map(str, loader.errors)))


class Result(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.passed: list[tuple[unittest.TestCase, str]] = []

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.passed.append((test, ""))


def run_batch(index: int) -> list[tuple[str, str, str]]:
    """Returns (status, id, detail) rows. A failed class teardown is a row of its own."""
    tests, result = BATCHES[index], Result()
    seen: dict[str, tuple[str, str]] = {}
    unittest.TestSuite(tests).run(result)
    for status, pairs in (
        ("ok", result.passed),
        ("skip", result.skipped + result.expectedFailures),
        ("fail", result.failures + result.errors),
    ):
        seen.update({name(test): (status, detail) for test, detail in pairs})
    fixtures = {key.split()[0]: seen.pop(key) for key in list(seen) if key.split()[0].endswith("Class")}
    default = fixtures.get("setUpClass", ("fail", "no result"))
    rows = {name(test): seen.get(name(test), default) for test in tests}
    if "tearDownClass" in fixtures:
        cls = type(tests[0])
        rows[f"{cls.__module__}.{cls.__name__}.tearDownClass"] = fixtures["tearDownClass"]
    return [(status, test, detail) for test, (status, detail) in rows.items()]


def read_list(path: str) -> list[str]:
    with open(path) as lines:
        return [entry for line in lines if (entry := line.split("#")[0].strip())]


def run(jobs: int, out_dir: str, may_skip: bool) -> dict[str, str]:
    results = {}
    with (
        open(f"{out_dir}/results.tsv", "w", buffering=1) as table,
        open(f"{out_dir}/details.log", "w", buffering=1) as details,
        concurrent.futures.ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool,
    ):
        futures = [pool.submit(run_batch, i) for i in range(len(BATCHES))]
        for future in concurrent.futures.as_completed(futures):
            for status, test, detail in future.result():
                if status == "skip" and may_skip and LACKS_EXTENSION.search(detail):
                    status = "lacking"
                results[test] = status
                print(status, test, sep="\t", file=table)
                if status != "ok":
                    print(f"=== {status} {test}\n{detail}", file=details)
                if status == "fail":
                    print(status, test, sep="\t", flush=True)
        table.seek(0)
        table.writelines(f"{results[test]}\t{test}\n" for test in sorted(results))
        table.truncate()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="tempest URL")
    parser.add_argument("regex", nargs="?", default="")
    parser.add_argument("--include-list")
    parser.add_argument("--must-pass")
    parser.add_argument("--as-advertised", action="store_true")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--out", required=True)
    args = parser.parse_args()

    required = set(read_list(args.must_pass)) if args.must_pass else None
    patterns = read_list(args.include_list) if args.include_list else [""]
    only = None if args.regex or args.include_list else required
    classes: dict[type, dict[str, unittest.TestCase]] = collections.defaultdict(dict)
    for test in discover():
        if only is not None and name(test) not in only:
            continue
        if re.search(args.regex, test.id()) and any(re.search(p, test.id()) for p in patterns):
            classes[type(test)][name(test)] = test
    BATCHES.extend(list(tests.values()) for tests in classes.values())
    if not BATCHES:
        sys.exit("no test matches")

    results = run(args.jobs, args.out, args.as_advertised)
    count = collections.Counter(results.values())
    bad = count["fail"]
    if required is not None:
        missed = sorted(test for test in required if results.get(test) not in ("ok", "lacking"))
        for test_id in missed:
            print(f"must pass, but {results.get(test_id, 'not run')}\t{test_id}")
        print(f"must-pass list: {len(missed)} of {len(required)} missed")
        bad = len(missed)
    print(f"{count['ok']} passed, {count['fail']} failed, {count['skip'] + count['lacking']} skipped")
    sys.exit(1 if bad else 0)


if __name__ == "__main__":
    main()

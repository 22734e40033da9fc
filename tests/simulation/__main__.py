"""`python -m tests.simulation [SEEDS]`: that many seeds, and a quiet hour for every ten."""

import argparse
import logging
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.gate import run as gate
from tests.simulation.run import Outcome, faulty, quiet_hour

_MOST_SHOWN = 20


def gated(seed):
    gate.simulate(seed)
    return Outcome()


KINDS = {"faulty": faulty, "quiet": quiet_hour, "gate": gated}


def attempt(job):
    kind, seed = job
    logging.disable(logging.WARNING)
    try:
        return KINDS[kind](seed), None
    except Exception as error:
        return Outcome(), f"{type(error).__name__}: {error}"


def report(jobs, results):
    totals = {kind: Counter() for kind in KINDS}
    notes = {"BROKEN": [], "false": [], "missed": []}
    for done, ((kind, seed), (outcome, failure)) in enumerate(zip(jobs, results, strict=True), 1):
        found = {"BROKEN": [failure] if failure else [], "false": outcome.false}
        found["missed"] = outcome.missed
        totals[kind].update(outcome.counts, runs=1, **{k: len(v) for k, v in found.items()})
        for label, texts in found.items():
            more = f" (and {len(texts) - 1} more)" if len(texts) > 1 else ""
            notes[label] += [f"{label}: --{kind} {seed}: {text}{more}" for text in texts[:1]]
        if done % 1000 == 0:
            print(f"{done} of {len(jobs)} runs", file=sys.stderr)
    for lines in notes.values():
        print(*lines[:_MOST_SHOWN], sep="\n", end="\n" if lines else "")
    with_faults, quiet = totals["faulty"], totals["quiet"]
    print(
        f"{with_faults['runs']} seeds: {with_faults['verdicts']} verdicts, "
        f"{with_faults['false']} false; {with_faults['owed']} cuts that had to be seen, "
        f"{with_faults['missed']} missed; {with_faults['events']} events, "
        f"{with_faults['writes']} writes to Nodes\n"
        f"{quiet['runs']} quiet cluster-hours: {quiet['false']} false verdicts\n"
        f"{totals['gate']['runs']} seeds of the gate\n"
        f"{len(notes['BROKEN'])} runs broke a safety rule"
    )
    return bool(notes["BROKEN"])


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("seeds", nargs="?", type=int, default=10_000)
    for kind in KINDS:
        parser.add_argument(f"--{kind}", type=int, metavar="SEED", help=f"one {kind} run alone")
    options = vars(parser.parse_args())
    jobs = [(kind, options[kind]) for kind in KINDS if options[kind] is not None]
    if jobs:
        return report(jobs, [(KINDS[kind](seed), None) for kind, seed in jobs])
    seeds = options["seeds"]
    jobs = [(kind, seed) for seed in range(seeds) for kind in ("faulty", "gate")]
    jobs += [("quiet", seed) for seed in range(seeds // 10)]
    with ProcessPoolExecutor() as pool:
        return report(jobs, pool.map(attempt, jobs, chunksize=20))


if __name__ == "__main__":
    sys.exit(main())

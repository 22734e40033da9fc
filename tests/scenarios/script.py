"""Plays a scenario file, and writes it out again with the events that really came."""

import shlex
from collections import defaultdict
from pathlib import Path

from tests.scenarios.stage import Stage

FILES = sorted(Path(__file__).parent.glob("*/*.txt"))
_MOST_NAMES = 3


def play(script, seed):
    stage, steps = Stage(seed), []
    published = stage.receivers.published
    for line in script.splitlines():
        if not line.startswith(">"):
            before = len(published)
            if words := shlex.split(line, comments=True):
                stage.take(*words)
            steps.append((line, published[before:]))
    escalated = {
        (t.subject, t.incident) for t in published if t.state not in ("suspect", "healthy")
    }
    numbers, lines = {}, []
    for line, transitions in steps:
        # Whether a verdict is preceded by a `suspect` depends on the renewals' phases.
        shown = [
            t
            for t in transitions
            if t.state != "suspect" or (t.subject, t.incident) not in escalated
        ]
        lines += [line, *_lines(shown, numbers)]
    return "\n".join(lines) + "\n"


def _lines(transitions, numbers):
    """By subject, since the order across subjects is no promise. Equal stories are merged."""
    stories, subjects = defaultdict(list), defaultdict(list)
    for transition in sorted(transitions, key=lambda one: one.subject):
        number = numbers.setdefault(transition.incident, len(numbers) + 1)
        stories[transition.scope, transition.name].append(f"{_describe(transition)} #{number}")
    for (scope, name), story in stories.items():
        subjects[scope, tuple(story)].append(name)
    for (scope, story), names in subjects.items():
        who = (
            f"{scope}/{','.join(names)}" if len(names) <= _MOST_NAMES else f"{len(names)} {scope}s"
        )
        yield from (f"> {who} {text}" for text in story)


def _describe(transition):
    words = [transition.state, transition.reason]
    if transition.state in ("partitioned", "unreachable"):
        words.append(transition.confidence)
    details = transition.details
    if cut := details.get("cut"):
        sides = "|".join(",".join(side) for side in cut["sides"])
        bridges = f" bridged by {','.join(cut['bridges'])}" if cut["bridges"] else ""
        words.append(f"({cut['kind']} {sides}{bridges})")
    if "plannedBy" in details:
        words.append(f"(by {details['plannedBy']})")
    if "cause" in details:
        words.append(f"({details['cause']})")
    if followers := sum(map(len, transition.followers.values())):
        words.append(f"with {followers} node{'s' * (followers > 1)}")
    return " ".join(words)

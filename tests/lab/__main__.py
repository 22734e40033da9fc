"""Plays stories in the lab. With no story, the lab stays up until Ctrl-C."""

import argparse
import code
import contextlib
import functools
import importlib
import os
import shlex
import signal
import sys
import traceback
from pathlib import Path

import pytest

from tests.lab import images, layout, machine, timeline
from tests.lab.commands import CommandFailed
from tests.lab.lab import Lab
from tests.lab.story import Broken, Story
from tests.servers.programs import program

NAMES = sorted(
    file.stem.replace("_", "-") for file in Path(__file__).parent.glob("stories/[!_]*.py")
)


def load(name):
    return importlib.import_module(f"tests.lab.stories.{name.replace('-', '_')}")


def prepare(module):
    """All that is slow, or needs a registry, happens before the lab takes its turn."""
    machine.require()
    images.zonewatch()
    if hasattr(module, "prepare"):
        module.prepare()


def refresh(names):
    """Take in what was edited during the wait in the queue. If it is broken, keep the older."""
    older = {name: module for name, module in list(sys.modules.items()) if ".lab.stories" in name}
    try:
        for name in older:
            del sys.modules[name]
        for name in names:
            load(name)
    except Exception as error:
        sys.modules.update(older)
        print(f"Keeping the stories as they were before the wait: {error!r}")
    try:
        images.rebuild_zonewatch()
    except CommandFailed as error:
        print(f"Keeping the image from before the wait: {error}")
    images.forget_names()
    for name in names:
        prepare(load(name))


def play(lab, name, timed):
    """Whether every promise held."""
    module, story, crash = load(name), Story(lab, timed), None
    print(f"\n== {name}: {module.__doc__.splitlines()[0]}")
    try:
        with contextlib.suppress(Broken):
            module.play(lab, story)
    except Exception:
        crash = traceback.format_exc()
    story.conclude(crash)
    if story.broken:
        _describe(lab)
    timeline.show(lab.record, story.start)
    for promise in story.broken:
        print(f"FAIL  {name}: {promise.splitlines()[0]}")
    print(f"Logs: {lab.logs_folder}")
    return not story.broken


def play_all(names, timed):
    """The names of those that failed. TIDY stories in a row share a cluster until one fails."""
    waiting, failed = list(names), []
    while waiting:
        current = waiting[0]
        try:
            together = [current]
            for name in waiting[1:]:
                if not all(getattr(load(each), "TIDY", False) for each in (current, name)):
                    break
                together.append(name)
            for name in together:
                prepare(load(name))
            with Lab(current, functools.partial(refresh, together)) as lab:
                for current in together:
                    passed = play(lab, current, timed)
                    waiting.remove(current)
                    if not passed:
                        failed.append(current)
                        break
        except (Exception, pytest.fail.Exception):
            traceback.print_exc(file=sys.stdout)
            waiting = [name for name in waiting if name != current]
            failed += [current] if current not in failed else []
    return failed


def _describe(lab):
    for zone in filter(lab.api.is_ready, layout.ZONES):
        for file, command in {
            "overview.txt": "get nodes,pods,events,leases -A -o wide",
            "objects.yaml": "get nodes,pods -A -o yaml",
            "zonewatch.yaml": f"get leases,configmaps,deployments -n {layout.NAMESPACE} -o yaml",
        }.items():
            answer = lab.kubectl(*command.split(), "--request-timeout=10s", zone=zone, check=False)
            (lab.logs_folder / file).write_text(answer.stdout + answer.stderr)
        return


def stay():
    prepare(None)
    with Lab("lab") as lab:
        lab.install()
        environment = shlex.join(f"{name}={value}" for name, value in lab.environment().items())
        enter = f"nsenter --net --target {os.getpid()} env {environment}"
        for name, command in (("kubectl", program("kubectl")), ("enter", "")):
            (script := lab.logs_folder / name).write_text(
                f'#!/bin/sh\nexec {enter} {command} "$@"\n'
            )
            script.chmod(0o755)
        print(f"kubectl: {lab.logs_folder}/kubectl\nAny program: {lab.logs_folder}/enter PROGRAM")
        print('Type Python, such as lab.cut("c") or lab.heal(). Ctrl-D ends the lab.')
        if sys.stdin.isatty():
            code.interact("", local={"lab": lab, "story": Story(lab)}, exitmsg="")
        else:
            signal.pause()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="STORY")
    parser.add_argument("--ci", action="store_true", help="the stories that set IN_CI, untimed")
    parser.add_argument("--all", action="store_true", help="all stories but those that set LONG")
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no story is called {', '.join(unknown)}. There are: {', '.join(NAMES)}")
    if options.list:
        for name in NAMES:
            print(f"{name:18}{load(name).__doc__.splitlines()[0]}")
        return 0
    names = options.names
    if options.ci:
        names = names or [name for name in NAMES if getattr(load(name), "IN_CI", False)]
    elif options.all:
        names = [name for name in NAMES if not getattr(load(name), "LONG", False)]
    elif not names:
        return stay()
    failed = play_all(names, timed=not options.ci)
    print(f"\nFailed: {', '.join(failed)}" if failed else "")
    print(f"{len(names) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        sys.exit(main())
    except pytest.skip.Exception as reason:
        print(f"Skipped. {reason}\n0 passed, 0 failed")
    except KeyboardInterrupt:
        sys.exit(130)

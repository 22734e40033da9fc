"""`python -m tests.benchmarks [NAME…]` measures, and rewrites those sections of the docs."""

import importlib
import inspect
import os
import platform
import re
import sys
from pathlib import Path

from tests.benchmarks.table import markdown

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "benchmarks.md"


def available():
    return sorted(
        path.stem for path in HERE.glob("[a-z]*.py") if "\ndef measure(" in path.read_text()
    )


def machine():
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text() if cpu.exists() else "")
    processor = model.group(1) if model else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, Python {platform.python_version()}"


def write_section(name, text):
    section = f"<!-- {name} -->\n{text}\n<!-- /{name} -->"
    page, found = re.subn(
        rf"<!-- {name} -->.*?<!-- /{name} -->", lambda _: section, PAGE.read_text(), flags=re.S
    )
    PAGE.write_text(page if found else f"{page}\n## {name}\n\n{section}\n")


def main(names):
    if unknown := set(names) - set(available()):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(available())}")
    missed = []
    for name in names or available():
        module = importlib.import_module(f"tests.benchmarks.{name}")
        print(f"== {name}", flush=True)
        rows = module.measure()
        print(markdown(rows), flush=True)
        source = f"`make bench BENCH={name}` on {machine()}."
        write_section(name, f"{inspect.getdoc(module)}\n\n{markdown(rows)}\n\n{source}")
        missed += [f"{name}: {row.what}" for row in rows if row.met is False]
    sys.exit("targets missed:\n  " + "\n  ".join(missed) if missed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])

"""`python -m tests.scenarios [NAME…]` rewrites the expected events. Read the diff."""

import sys

from tests.scenarios.script import FILES, play

for path in FILES:
    if path.stem in sys.argv[1:] or len(sys.argv) == 1:
        path.write_text(play(path.read_text(), seed=0))

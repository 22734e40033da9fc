"""One story a module: `leader_cut.py` is played by `python -m tests.lab leader-cut`."""

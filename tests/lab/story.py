"""A story's promises. `expect` waits for the very fact, and `never` is judged at the end."""

import time

from tests.lab.record import select
from tests.waiting import PATIENCE

_TO_SEE_HOW_LATE = 15


class Broken(AssertionError):
    """A promise broke, which ends the story."""


class Story:
    def __init__(self, lab, timed=True):
        self.broken = []
        self._lab, self._record = lab, lab.record
        self.start = time.time()
        self._timed = timed
        self._ended = False
        self._nevers = []

    def events(self, subject=None, state=None, *, after=0.0, **wanted):
        """The Events read from Kafka so far, without repeats: `events("zone/c", "partitioned")`.

        Any field of Event selects, by a value or a collection of values.
        """
        named = {name: value for name, value in (("subject", subject), ("state", state)) if value}
        return select(self._record.events, max(after, self.start), named | wanted)

    def changes(self, *, after=0.0, **wanted):
        """The Changes of Nodes so far: `changes(key=TAINT, zone="c", added=True)`.

        `changes(ours=True)` is all that zonewatch wrote, and `changes(value="Unknown", added=True)`
        is Kubernetes' own verdicts.
        """
        return select(self._record.changes, max(after, self.start), wanted)

    def expect(self, what, predicate, within=None, since=None):
        """Wait until `predicate()` is true, and return its value.

        `within` is a promise in seconds from the time `since`, or from now. Without one, and under
        `--ci`, where lateness is only reported, the fact may be 90 s overdue. If the value has a
        `time`, or is a list of such, the first one's counts.
        """
        since = since or time.time()
        overdue = _TO_SEE_HOW_LATE if within and self._timed else PATIENCE
        deadline = max(since + (within or 0), time.time()) + overdue
        while not (value := predicate()):
            if time.time() > deadline:
                self._fail(f"{what}: not after {time.time() - since:.0f} s")
            time.sleep(0.05)
        first = value[0] if isinstance(value, list) else value
        took = max(0, getattr(first, "time", time.time()) - since)
        text = f"{what}: {took:.1f} s" + (f" (promised: {within} s)" if within else "")
        if not within or took <= within:
            self.note(f"ok    {text}")
        elif self._timed:
            self._fail(text)
        else:
            self.note(f"late  {text}")
        return value

    def never(self, what, predicate):
        """`predicate()` must be false when the story has ended and the record is complete."""
        self._nevers.append((what, predicate))

    def hold(self, what, predicate, seconds):
        """`predicate()` must be true from now on, for that long."""
        end = time.time() + seconds
        while predicate():
            if time.time() > end:
                return self.note(f"ok    {what}: for {seconds:.0f} s")
            time.sleep(0.2)
        return self._fail(f"{what}: only for {time.time() - end + seconds:.1f} of {seconds:.0f} s")

    def check(self, what, fact, evidence=""):
        """For a fact that is already settled, such as a command's output."""
        if fact:
            self.note(f"ok    {what}")
        else:
            self._fail(f"{what} {evidence}".strip())

    def note(self, text):
        return self._record.note("story", text)

    def conclude(self, crash=None):
        self._ended = True
        if crash:
            self._fail(f"the story crashed\n{crash}")
        self._lab.catch_up()
        for what, predicate in self._nevers:
            found = predicate()
            self.check(f"never: {what}", not found, f"\n{str(found)[:1500]}")

    def _fail(self, text):
        self.broken.append(text)
        self.note(f"FAIL  {text}")
        if not self._ended:
            raise Broken(text)

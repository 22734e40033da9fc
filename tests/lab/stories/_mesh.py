"""What the stories and benchmarks of the agents share."""

import json

from tests.lab import layout, promises
from tests.lab.lab import merged
from tests.waiting import eventually

SETTINGS = {"agents": {"enabled": True}, "detection": {"stable-for": "5s"}}


def install(lab, settings=None, values=None):
    lab.install(merged(SETTINGS, settings or {}), values)
    until_meshed(lab)


def hearing(lab):
    """What each running replica notes of the agents on its Lease."""
    leases = lab.api.get(f"/apis/coordination.k8s.io/v1/namespaces/{layout.NAMESPACE}/leases")
    notes = {
        lease["spec"].get("holderIdentity"): json.loads(note)
        for lease in leases["items"]
        if (note := lease["metadata"].get("annotations", {}).get("notes.zonewatch.io/agents"))
    }
    return [notes.get(pod.name, {}) for pod in lab.replicas() if pod.ready]


def side(lab, pod):
    """The agent's own last word on it."""
    said = [line.text for line in lab.logs(pod.name, layout.NAMESPACE) if ": reaches " in line.text]
    return json.loads(said[-1])["message"] if said else ""


def until_meshed(lab):
    def meshed():
        return all(
            (note.get("agentsHeard"), note.get("zonesHeard")) == (len(layout.NODES), 3)
            for note in hearing(lab)
        ) and all(side(lab, pod) == "whole: reaches a, b, c" for pod in lab.agents())

    eventually(meshed, "every agent to reach every zone and every replica", every=0.5)
    return lab.record.note("lab", "the agents hear each other")


def cut_of_kind(story, zone, kind, after):
    events = story.events(f"zone/{zone}", "partitioned", confidence="confirmed", after=after)
    return [event for event in events if event.data.get("cut", {}).get("kind") == kind]


def broken_links(story, after=0.0):
    return {event.name for event in story.events(scope="link", state="partitioned", after=after)}


def verdicts(story, after=0.0):
    return story.events(scope=("zone", "link"), state=promises.VERDICTS, after=after)


def heals(lab, story, zone):
    heal = promises.heals(lab, story, zone)
    story.expect(
        "every link has recovered",
        lambda: (
            broken_links(story)
            == {event.name for event in story.events(scope="link", state="recovered", after=heal)}
        ),
    )

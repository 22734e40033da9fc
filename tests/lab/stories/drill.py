"""The audit predicts that three voters in two zones stall a drain, and the drill shows it.

Spread over three zones, the same voters pass.
"""

import json

from tests.lab import images, promises
from tests.lab.layout import TAINT, nodes_in
from tests.servers.voters import voters


def play(lab, story):
    lab.install()
    promises.spares(story, "a", "b", "c")
    story.never("a partition taint", lambda: story.changes(key=TAINT, added=True))

    def start(name, zones):
        lab.apply(*voters(name, zones, images.busybox()))
        budget = f"/apis/policy/v1/namespaces/default/poddisruptionbudgets/{name}"
        story.expect(
            f"three voters are ready in zones {zones}",
            lambda: lab.api.get(budget).get("status", {}).get("currentHealthy") == 3,
        )
        audit = lab.zonewatch("audit", "-o", "json", check=False)
        findings = json.loads(audit.stdout)["findings"]
        ours = [one for one in findings if one["object"].endswith(f"/default/{name}")]
        return {(one["rule"], one["zone"]) for one in ours}

    def drill(timeout):
        done = lab.zonewatch("drill", "c", "--yes", "--timeout", timeout, check=False)
        story.note(done.stdout + done.stderr)
        story.expect(
            "every node is put back",
            lambda: (
                not lab.marked()
                and not any(n["spec"].get("unschedulable") for n in lab.nodes().values())
            ),
        )
        return done

    predicted = start("lopsided", "ccb")
    stall = {("budget-blocks-drain", "c"), ("quorum-in-one-zone", "c")}
    story.check("the audit predicts the stall", stall <= predicted, predicted)
    done = drill("20s")
    named = "stalled" in done.stdout and "budget default/lopsided" in done.stdout
    story.check("the drill stalls on that budget", done.returncode == 1 and named)
    story.check("the budget kept the quorum", "kept its quorum" in done.stdout)
    story.expect(
        "the drill showed as planned maintenance",
        lambda: (
            nodes_in("c")
            == {
                event.name
                for event in story.events(scope="node", state="maintenance")
                if event.data.get("plannedBy") == "zonewatch drill"
            }
        ),
    )

    lab.kubectl("delete", "statefulset,pdb", "lopsided", "--cascade=foreground")
    predicted = start("even", "abc")
    story.check("spread out, the audit predicts none", not stall & predicted, predicted)
    lab.wait_until_installed()
    done = drill("90s")
    story.check("and the drill passes", done.returncode == 0 and "passed" in done.stdout)
    story.expect("the evicted voter is back", lambda: (pod := lab.pod("even-2")) and pod.ready)

"""The page, in Chromium."""

import re
from datetime import datetime
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.integration.acting import tainted
from tests.servers.browser import chromium
from tests.servers.children import spawn
from tests.servers.control_plane import ControlPlane
from tests.servers.daemon import COMMAND, Daemon, environment
from tests.servers.kubelets import Kubelets
from tests.servers.programs import free_port
from tests.servers.receiver import Receiver
from tests.servers.scene import Scene, answers
from tests.simulation.gray_network import GrayNetwork
from tests.waiting import PATIENCE, eventually
from zonewatch.actions.shift.resource import ShiftSpec, ShiftStatus, Stay, ZoneShift
from zonewatch.kube.objects.meta import Meta

ZONES = {"a": 4, "b": 4, "c": 4}
AGENTS = {"agents": {"enabled": True}}
PHONE = {"width": 390, "height": 800}
TIME_ZONE = "Asia/Kolkata"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
# The text that is cut off by its section, by the graph's frame or by the window.
CUT_OFF = """() =>
  [...document.querySelectorAll("#headline *, main :is(td, p, a, time, .name, text)")]
  .filter((one) => {
    const own = one.getBoundingClientRect();
    const frame = one.closest("svg, section, #headline").getBoundingClientRect();
    return own.width && (own.left < frame.left || own.right > Math.min(frame.right, innerWidth));
  })
  .map((one) => one.textContent)"""
expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, and on a request that leaves the page's origin."""
    opened = browser.new_page(timezone_id=TIME_ZONE)
    opened.set_default_timeout(PATIENCE * 1000)
    errors, origins = [], set()
    opened.on("pageerror", lambda error: errors.append(error))
    opened.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield opened
    opened.close()
    assert (errors, len(origins)) == ([], 1)


def cut(scene, *places, seconds=30):
    scene.silent |= set(places)
    pairs = permutations(set(scene.nodes.values()), 2)
    scene.cut = {pair for pair in pairs if scene.silent & set(pair)}
    scene.play(seconds)


def heal(scene, seconds=60):
    scene.silent.clear()
    cut(scene, seconds=seconds)


def act(scene, outcome, message, zone="c"):
    scene.call(scene.app.bus.report, "taint", outcome, f"zone/{zone}", message)


def shift(scene, zone, moved, stayed, why):
    status = ShiftStatus("InForce", "", 1, 103, (moved,), (Stay(stayed, "OptedOut", why),))
    meta = Meta("by-hand", creation_timestamp="2026-03-01T10:00:00Z")
    spec = ShiftSpec(zone, reason=why, duration="1h")
    scene.call(scene.app.shifts.observe, ZoneShift(meta, spec, status))


def hook(url):
    return {"sinks": {"stdout": {"enabled": False}, "webhooks": [{"name": "hook", "url": url}]}}


def local(stamp):
    """The day and the time that the browser must show, whatever it calls the month."""
    moment = datetime.fromisoformat(stamp).astimezone(ZoneInfo(TIME_ZONE))
    return rf"{moment.day} {moment:%b}\w* {moment:%Y, %H:%M:%S} GMT\+5:30"


def fact(page, name):
    return page.locator(f".facts dt:text-is('{name}') + dd")


def test_half_an_hour_into_a_cut_it_says_since_when_and_what_was_done(page):
    with Scene(ZONES) as scene:
        cut(scene, "c")
        act(scene, "applied", "set the taint on 4 nodes")
        scene.play(1800)
        [incident] = scene.get("/v1/incidents")["incidents"]
        page.goto(scene.url)
        headline = page.locator("#headline")
        since = f"Zone c is partitionedSince {local(incident['since'])}, for 30 min"
        expect(headline).to_contain_text(re.compile(since))
        expect(fact(page, "Began")).to_have_text(re.compile(local(incident["since"])))
        expect(fact(page, "What was done")).to_contain_text("taint: in force")
        expect(page.locator("#story ol")).to_contain_text("set the taint on 4 nodes")
        expect(page.locator("[data-zone=c]")).to_contain_text("partitioned")
        expect(page.locator("[data-node=c-0]")).to_have_text("✕ c-0")
        scene.play(60)
        expect(headline).to_contain_text("for 31 min")
        expect(fact(page, "So far")).to_contain_text("31 min")


def test_a_failing_sink_is_a_warning_at_the_top(page):
    with (
        Receiver(answer=lambda request: 503) as receiver,
        Scene(ZONES, hook(receiver.url)) as scene,
    ):
        page.goto(scene.url)
        headline = page.locator("#headline")
        expect(headline).to_contain_text("All is well")
        cut(scene, "c")
        heal(scene)
        expect(headline).to_contain_text(re.compile("needs attention.*Sink hook is failing.*503"))
        expect(headline).to_have_class("warn")
        expect(page.locator("#sinks tbody")).to_contain_text(re.compile("hook.*failing.*503"))
        receiver.answer = lambda request: 204
        expect(headline).to_contain_text("All is well")


def test_every_zone_that_is_cut_is_named(page):
    with Scene(dict.fromkeys("abcde", 4)) as scene:
        cut(scene, "a-0", seconds=60)
        cut(scene, "b", "d")
        page.goto(scene.url)
        expect(page.get_by_role("status")).to_have_text("Zones b and d are partitioned")
        expect(page.locator("#headline li")).to_have_text(["Also, node a-0 is unreachable."])


def test_after_the_heal_there_is_one_story_and_each_time_has_its_date_and_zone(page):
    with Scene(ZONES, AGENTS) as scene:
        cut(scene, "c")
        act(scene, "applied", "set the taint on 4 nodes")
        heal(scene)
        act(scene, "lifted", "took the taint off 4 nodes")
        page.goto(scene.url)
        expect(page.locator("#incidents li")).to_have_count(1)
        page.get_by_role("link", name="Zone c partitioned").click()
        expect(page.locator("#story")).to_be_focused()
        told = ["first sign", "Zone c is partitioned (confirmed)", "Taint: set", "Zone c is recov"]
        told += ["Zone c has recovered", "Taint undone"]
        expect(page.locator("#story ol > li > p")).to_contain_text(told)
        expect(page.locator("#story .evidence").first).to_contain_text("as seen by")
        expect(page.locator(".meanings")).to_contain_text("confirmedborne out by the agents")
        expect(fact(page, "Lasted")).to_have_text(re.compile(r"\d s$"))
        expect(fact(page, "What was done")).to_contain_text("taint: undone")

        page.get_by_label("Find a node").fill("c-0")
        for part in ("header", "#story", "#incidents", "#actions", "#nodes"):
            times = page.locator(f"{part} time").all()
            assert times, part
            for time in times:
                expect(time).to_have_text(re.compile(local(time.get_attribute("datetime"))))

        page.goto(f"{scene.url}/#/incidents/gone")
        expect(page.locator("#story")).to_contain_text("There is no incident gone")
        expect(page.locator("#headline")).to_contain_text("All is well")


def test_a_taint_that_will_not_lift_is_a_warning_and_its_link_outlives_a_restart(page, tmp_path):
    """It has its own control plane, as the browser cannot reach the shared one."""
    with ControlPlane(tmp_path / "cluster") as cluster, Kubelets(cluster.api) as kubelets:
        forbid_lifting_taints(cluster, "c-2")
        kubelets.add_zones(a=2, b=2, c=2)
        address = f"127.0.0.1:{free_port()}"
        settings = {"actions": {"taint": {"enabled": True}}, "web": {"listen": address}}
        settings["detection"] = {"stable-for": "1s"}
        with Daemon(tmp_path, cluster.kubeconfig, settings) as daemon:
            daemon.until_ready()
            kubelets.silence("c")
            page.goto(f"http://{address}")
            expect(fact(page, "What was done")).to_contain_text("taint: in force")
            expect(page.locator(".meanings")).to_contain_text("probableinferred from missed")
            page.get_by_role("link", name="Link to this incident").click()
            began = fact(page, "Began").text_content()
            incident = daemon.until_event("zone/c", "partitioned")["data"]["incident"]
            expect(page).to_have_url(f"http://{address}/#/incidents/{incident}")

            kubelets.heal("c")
            warning = re.compile("needs attention.*Taint is failing for .*c-2")
            expect(page.locator("#headline")).to_contain_text(warning)
            expect(fact(page, "What was done")).to_contain_text("taint: failed")
            eventually(lambda: tainted(cluster) == {"c-2"}, "the other taint to be lifted")

            assert daemon.stop() == 0
            daemon.start().until_ready()
            page.reload()
            expect(fact(page, "Began")).to_have_text(began)
            expect(page.locator("#story ol > li")).to_contain_text(["Taint: ", "c has recovered"])
            expect(page.locator("#headline")).to_contain_text(warning)


def forbid_lifting_taints(cluster, node):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"]}
    ours = "has({0}.spec.taints) && {0}.spec.taints.exists(t, t.key.startsWith('zonewatch.io'))"
    policy = {
        "matchConstraints": {
            "resourceRules": [rule | {"operations": ["UPDATE"], "resourceNames": [node]}]
        },
        "validations": [
            {"expression": f"!({ours.format('oldObject')}) || {ours.format('object')}"}
        ],
    }
    binding = {"policyName": "keep", "validationActions": ["Deny"]}
    for kind, spec in {"policies": policy, "policybindings": binding}.items():
        body = {"metadata": {"name": "keep"}, "spec": spec}
        cluster.api.create(f"{ADMISSION}/validatingadmission{kind}", body)


def test_every_incident_can_be_reached(page):
    with Scene(ZONES) as scene:
        for n in range(55):
            scene.announce(f"n{n}", "unreachable", "node")
        page.goto(scene.url)
        links, seen = page.locator("#incidents li a"), []
        for number in range(1, 7):
            expect(page.locator("#incidents")).to_contain_text(f"Page {number}")
            seen += links.all_text_contents()
            if number < 6:
                page.get_by_role("button", name="Next").click()
        assert sorted(seen) == sorted(f"Node n{n} unreachable" for n in range(55))
        expect(page.get_by_role("button", name="Next")).to_be_disabled()
        links.last.click()
        expect(page.locator("#story h2")).to_have_text(seen[-1])
        expect(page.locator("#story h2")).to_be_in_viewport()
        page.get_by_role("button", name="Previous").click()
        expect(links).to_have_text(seen[40:50])


def test_focus_selection_and_an_open_story_last_while_events_arrive(page):
    with Scene(ZONES, AGENTS) as scene:
        cut(scene, "c")
        page.goto(scene.url)
        page.locator("#story summary").click()
        page.locator("#story ol p").nth(1).select_text()
        selected = page.evaluate("getSelection().toString()")
        assert "is partitioned" in selected

        scene.announce("newer")
        act(scene, "applied", "set the taint on 4 nodes")
        expect(page.locator("#incidents li").first).to_contain_text("newer")
        expect(page.locator("#story")).to_contain_text("set the taint")
        assert page.evaluate("getSelection().toString()") == selected

        # The heal moves this link down the list, and the arrow to the back of the graph.
        link = page.get_by_role("link", name="Zone c partitioned")
        link.press("Enter")
        expect(page.locator("#story")).to_be_focused()
        arrow = page.get_by_label("a → c")
        arrow.focus()
        heal(scene, seconds=5)
        expect(arrow).to_have_accessible_name("a → c passes")
        expect(arrow).to_be_focused()
        link.focus()
        scene.announce("older", since=1.0)
        expect(page.locator("#incidents li")).to_contain_text(["newer", "Zone c", "older"])
        scene.play(60)
        expect(page.locator("#incidents li")).to_contain_text(["newer", "older", "Zone c"])
        expect(link).to_be_focused()
        expect(page.locator("#story details")).to_have_attribute("open", "")


def test_a_search_shows_its_match_or_why_there_is_none(page):
    with Scene({"a": 100, "b": 100, "c": 100}) as scene:
        cut(scene, "b-12", seconds=60)
        page.set_viewport_size(PHONE)
        page.goto(scene.url)
        search, matches = page.get_by_label("Find a node"), page.locator(".matches")
        rows = matches.locator("tbody tr")
        for text, first, amount in (
            ("c-9", "c-9", 11),
            (" Node/B-1 ", "b-1", 1),
            ("zone/c", "c-0", 20),
        ):
            search.fill(text)
            expect(rows).to_have_count(amount)
            expect(rows.first.locator("td").first).to_have_text(first)
            expect(rows.first).to_be_in_viewport(ratio=1)
        search.fill("d-1")
        expect(matches).to_have_text("No node matches “d-1”.")
        search.fill("a-77")
        page.locator("button[name=unreachable]").click()
        expect(matches).to_contain_text("The filter “unreachable” hides 1 matching node.")
        page.get_by_role("button", name="Show all states").click()
        expect(rows).to_have_text([re.compile("a-77.*healthy")])
        page.locator("[data-node=c-99]").click()
        expect(rows).to_have_text([re.compile("c-99")])
        expect(rows).to_be_in_viewport(ratio=1)


def test_one_node_is_found_among_5000(page):
    with Scene({"a": 1667, "b": 1667, "c": 1666}) as scene:
        scene.silent.add("b-1234")
        scene.play(30)
        page.goto(scene.url)
        expect(page.locator("[data-node]")).to_have_count(5000)
        page.locator("button[name=unreachable]").click()
        expect(page.locator("#nodes tbody tr")).to_have_text([re.compile("b-1234.*unreachable")])


def test_on_a_phone_nothing_is_cut_off_and_a_lost_connection_is_in_view(page):
    zones = {"europe-west4-a": 4, "europe-west4-b": 4, "northamerica-northeast1-c": 4}
    with Receiver(answer=lambda request: 503) as receiver:
        with Scene(zones, AGENTS | hook(receiver.url)) as scene:
            cut(scene, "europe-west4-b")
            act(scene, "applied", "set zonewatch.io/partitioned:NoSchedule", "europe-west4-b")
            shift(scene, "europe-west4-b", "shop/web", f"shop/{'long' * 15}", "it opted out")
            page.set_viewport_size(PHONE)
            page.goto(scene.url)
            page.get_by_label("Find a node").fill("-1")
            expect(page.locator("#sinks tbody")).to_contain_text("503")
            expect(page.locator("#graph .zone")).to_have_text(list(zones))
            assert page.evaluate(CUT_OFF) == []
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
            for scheme, colour in {
                "light": "rgb(243, 245, 248)",
                "dark": "rgb(14, 18, 24)",
            }.items():
                page.emulate_media(color_scheme=scheme)
                expect(page.locator("body")).to_have_css("background-color", colour)
            now = scene.get("/v1/replicas")["time"]
            expect(page.locator("#headline")).not_to_be_in_viewport()
        notice = re.compile(f"Disconnected.*is from {local(now)}")
        expect(page.locator("#headline")).to_contain_text(notice)
        expect(page.locator("#headline")).to_be_in_viewport(ratio=1)
        expect(page.locator("header")).not_to_be_in_viewport()


def test_it_shows_what_traffic_moved_and_what_stayed(page):
    with Scene(ZONES) as scene:
        shift(scene, "c", "shop/web", "shop/db", "it opted out")
        page.goto(scene.url)
        expect(page.locator("#headline")).to_contain_text("Traffic is shifted away from zone/c")
        traffic = page.locator("#traffic")
        expect(traffic).to_contain_text(re.compile(f"until {local('2026-03-01T11:00:00Z')}"))
        expect(traffic.locator("td")).to_have_text(["shop/db", "it opted out"])
        expect(traffic).to_contain_text(re.compile("103 Services stayed.*And 102 more"))
        page.get_by_text("1 Service moved").click()
        expect(page.get_by_text("shop/web")).to_be_visible()


def test_each_direction_of_a_link_has_its_own_state(page):
    with Scene(ZONES, AGENTS) as scene:
        scene.cut = {("a", "b")}
        scene.play(10)
        page.goto(scene.url)
        expect(page.get_by_label("b → c passes")).to_be_attached()
        expect(page.get_by_label("b → a is cut")).to_have_count(0)
        expect(page.get_by_label("a → b is cut")).to_have_text("✕")
        page.get_by_label("a → b is cut").focus()
        expect(page.locator("#graph .detail")).to_contain_text("agents in b saw its probes fail")


@pytest.mark.parametrize(
    ("fault", "links", "title", "arrows", "measured"),
    [
        ("loss", ["c*"], "Zone c is losing packets", ["c → a", "c → b"], "% of packets"),
        ("delay", ["ab"], "Link a->b is slow", ["a → b"], "ms is usual"),
        ("delay", ["ab", "ba"], "Links a->b and b->a are slow", ["a → b", "b → a"], "ms is usual"),
    ],
)
def test_lossy_and_slow_links_are_marked(page, fault, links, title, arrows, measured):
    network = GrayNetwork(ZONES, 0, base_loss=0)
    with Scene(dict.fromkeys(ZONES, 5), AGENTS) as scene:
        scene.reports = lambda: network.reports_until(network.now + 0.5)
        scene.play(10)
        setattr(network, fault, {tuple(ends): 0.2 for ends in links})
        scene.play(20)
        page.goto(scene.url)
        expect(page.get_by_role("status")).to_have_text(title)
        marked = page.locator("g.edge:not(.up)")
        assert [one.get_attribute("aria-label")[:5] for one in marked.all()] == arrows
        marked.first.focus()
        expect(page.locator("#graph .detail")).to_contain_text(measured)
        expect(page.locator("#story")).to_contain_text("degraded (confirmed)")


def test_it_says_when_it_is_not_ready_or_blind(page):
    with Scene(ZONES, synced=False) as scene:
        page.goto(scene.url)
        expect(page.locator("#headline")).to_contain_text("Not ready")
        scene.list()
        scene.play(12)
        scene.play(60, stream_moves=False)
        expect(page.locator("#headline")).to_contain_text("Blind")
        expect(page.locator("body")).to_have_class("stale")


def test_text_from_the_cluster_stays_text(page):
    markup = "<u>x</u>"
    with Scene({markup: 2, "b": 2}) as scene:
        evidence = ({"source": markup, markup: [markup]},)
        scene.announce(markup, message=markup, evidence=evidence, incident="one")
        act(scene, markup, markup, markup)
        shift(scene, markup, markup, markup, markup)
        page.goto(scene.url)
        for part in ("headline", "story", "traffic", "graph", "incidents", "nodes", "actions"):
            expect(page.locator(f"#{part}")).to_contain_text(markup)
        expect(page.locator("u")).to_have_count(0)


def test_the_demo_serves_it_until_it_is_stopped(page, tmp_path):
    port = free_port()
    command = [*COMMAND, "demo", "--listen", f":{port}", "--speed", "15"]
    demo = spawn(command, tmp_path / "log", env=environment())
    try:
        eventually(lambda: answers(port), "the demo's port")
        page.goto(f"http://127.0.0.1:{port}")
        expect(page.locator("#story")).to_contain_text(re.compile("Zone c.*would set taint"))
        expect(page.locator("#traffic")).to_contain_text(re.compile("dry run.*shop/reports"))
        demo.terminate()
        assert demo.wait(PATIENCE) == 0
    finally:
        demo.kill()

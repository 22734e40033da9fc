import asyncio
import json
import time

import pytest

from tests.servers.receiver import Receiver
from tests.unit.sinks.samples import deliver, dispatching, event, events, ids, publish
from tests.waiting import soon
from zonewatch.config.errors import InputError
from zonewatch.config.sinks import FilterSettings, SinkSettings
from zonewatch.sinks.base import RefusedError, Sink
from zonewatch.sinks.filters import matches
from zonewatch.sinks.outbox.cursors import BOTH_LANES
from zonewatch.sinks.stdout import text_line


class Collector(Sink):
    """A plugin's sink, which can hang or refuse."""

    batch_size = 10

    def __init__(self, hangs=lambda event: False, refuses=lambda event: False):
        self.got, self.hanging = [], False
        self._hangs, self._refuses = hangs, refuses

    async def send(self, events):
        if any(map(self._hangs, events)):
            self.hanging = True
            await asyncio.Future()
        if any(map(self._refuses, events)):
            raise RefusedError("no")
        self.got += events


async def test_a_hanging_sink_delays_no_other_and_holds_the_position():
    async with dispatching() as dispatcher:
        dispatcher.add("stuck", Collector(hangs=bool))
        dispatcher.add("well", well := Collector())
        sent = publish(dispatcher, events(followers=250))
        await soon(lambda: well.got == sent, "all events")
        assert dispatcher.delivered_through() == 0
        assert [one.backlog for one in dispatcher.status()] == [251, 0]
        assert dispatcher.status()[0].oldest_age > 0
        assert not await dispatcher.drain(0.02)
        dispatcher.remove("stuck")
        assert dispatcher.delivered_through() == 251


async def test_a_zones_event_passes_its_nodes_events():
    sink = Collector(hangs=lambda event: event.scope == "node")
    sink.two_lanes = True
    async with dispatching() as dispatcher:
        dispatcher.add("lanes", sink)
        sent = publish(dispatcher, [*events(followers=1667), event("zone/b")])
        await soon(lambda: sink.got == [sent[0], sent[-1]], "both zones' events")


async def test_one_refused_event_of_a_batch_is_set_aside_alone():
    deliveries = []
    async with dispatching() as dispatcher:
        dispatcher.delivery_listeners += [lambda _: 1 / 0, deliveries.append]
        dispatcher.add("picky", sink := Collector(refuses=lambda event: event.name == "c-1"))
        sent = await deliver(dispatcher, events(followers=3))
        assert sink.got == [*sent[:2], sent[3]]
        assert dispatcher.status()[0].set_aside == 1
    assert [one.outcome for one in deliveries] == ["delivered", "delivered", "refused", "delivered"]


async def test_a_restart_goes_on_where_each_sink_stopped(tmp_path, receiver):
    late = Receiver()
    hooks = [{"url": receiver.url}, {"url": late.url}]
    async with dispatching(tmp_path, webhooks=hooks) as dispatcher:
        sent = publish(dispatcher, [event(), event(state="recovered")])
        await soon(lambda: dispatcher.status()[0].backlog == 0, "the first receiver")
    with late:
        async with dispatching(tmp_path, webhooks=hooks) as dispatcher:
            assert await dispatcher.drain(90)
    assert ids(late.events) == ids(receiver.events) == ids(sent)


async def test_unnamed_webhooks_that_change_places_lose_nothing(tmp_path, receiver):
    late = Receiver()
    hooks = [{"url": receiver.url}, {"url": late.url}]
    async with dispatching(tmp_path, webhooks=hooks) as dispatcher:
        sent = publish(dispatcher, [event()])
        await soon(lambda: dispatcher.status()[0].backlog == 0, "the first receiver")
    with late:
        async with dispatching(tmp_path, webhooks=hooks[::-1]) as dispatcher:
            assert await dispatcher.drain(90)
    assert ids(late.events) == ids(sent)


async def test_a_sink_new_in_the_settings_gets_what_is_open_and_no_history(tmp_path, receiver):
    with Receiver() as first:
        hooks = [{"url": first.url}]
        async with dispatching(tmp_path, webhooks=hooks) as dispatcher:
            sent = await deliver(dispatcher, [event(state="suspect"), event()])
        async with dispatching(tmp_path, sent[1:], webhooks=[*hooks, {"url": receiver.url}]) as two:
            assert await two.drain(90)
    assert ids(first.events) == ids(sent)
    assert ids(receiver.events) == ids(sent[1:])


async def test_a_greeting_never_overtakes_the_subjects_own_events():
    old, suspect, cut = event("zone/b"), event(state="suspect"), event()
    async with dispatching(open_events=[old, cut]) as dispatcher:
        dispatcher.add("new", sink := Collector())
        publish(dispatcher, [suspect, cut])
        dispatcher.backfill("new")
        assert await dispatcher.drain(90)
    assert sink.got == [old, suspect, cut]


async def test_events_wait_for_sinks_that_are_expected():
    async with dispatching() as dispatcher:
        dispatcher.expect("webhooks")
        sent = await deliver(dispatcher, [event()])
        assert dispatcher.delivered_through() == 0
        dispatcher.add("late", sink := Collector())
        dispatcher.settled("webhooks")
        await soon(lambda: dispatcher.delivered_through() == 1, "the late sink")
    assert sink.got == sent


async def test_withdrawn_events_are_abandoned_in_flight_and_may_come_again(tmp_path):
    cut, blind = event(), event("cluster/prod", "blind")
    stuck = {cut.id}
    sink = Collector(hangs=lambda event: event.id in stuck)
    async with dispatching(tmp_path) as dispatcher:
        dispatcher.add("slow", sink)
        publish(dispatcher, [cut, blind])
        await soon(lambda: sink.hanging, "the send")
        dispatcher.withdraw(lambda event: event.state == "blind")
        assert await dispatcher.drain(90)
        assert (sink.got, dispatcher.status()[0].dropped) == ([blind], 0)
        stuck.clear()
        await deliver(dispatcher, [cut, cut])
    assert sink.got == [blind, cut, cut]


async def test_a_sink_that_swallows_its_cancellation_is_still_replaced():
    class Stubborn(Collector):
        async def send(self, events):
            try:
                await super().send(events)
            except asyncio.CancelledError:
                raise OSError("connection closed") from None

    async with dispatching() as dispatcher:
        dispatcher.add("hook", first := Stubborn(hangs=bool))
        sent = publish(dispatcher, [event()])
        await soon(lambda: first.hanging, "the send")
        dispatcher.add("hook", second := Collector())
        await soon(lambda: second.got == sent, "the replacement to get the backlog")


async def test_a_cancellation_from_inside_a_sink_is_a_failure_like_any_other():
    class Leaky(Collector):
        two_lanes = True
        leaked = False

        async def send(self, events):
            if events[0].scope == "node" and not self.leaked:
                self.leaked = True
                raise asyncio.CancelledError
            await super().send(events)

    async with dispatching() as dispatcher:
        dispatcher.add("leaky", sink := Leaky())
        sent = await deliver(dispatcher, events(followers=2))
        assert dispatcher.status()[0].failures == 1
    assert set(ids(sink.got)) == set(ids(sent))


async def test_an_unknown_plugin_is_named_with_the_known_ones():
    with pytest.raises(InputError, match=r"no sink of kind 'nats'.*kafka, stdout, webhook"):
        async with dispatching(plugins=[{"kind": "nats"}]):
            pass


async def test_stdout_gets_each_events_bytes_as_a_line(capfdbinary):
    async with dispatching(stdout={"enabled": True}) as dispatcher:
        sent = await deliver(dispatcher, events(followers=300))
    assert capfdbinary.readouterr().out.splitlines() == [one.body for one in sent]


def test_text_from_the_cluster_cannot_steer_the_terminal():
    hostile = event(message="red\x1b[31m\nsecond line")
    assert text_line(hostile).endswith(r"HeartbeatsStopped: red\x1b[31m\nsecond line")
    assert "\x1b" in json.loads(hostile.body)["data"]["message"]


@pytest.mark.parametrize(
    ("wanted", "subject", "state", "passes"),
    [
        ({}, "node/n", "suspect", True),
        ({"scopes": "Zone,link"}, "zone/c", "partitioned", True),
        ({"scopes": ["zone"]}, "node/n", "partitioned", False),
        ({"states": ["recovered"]}, "zone/c", "partitioned", False),
        ({"zones": ["c"]}, "zone/c", "partitioned", True),
        ({"zones": ["c"]}, "zone/b", "partitioned", False),
        ({"zones": ["c"]}, "node/unlabelled", "unreachable", False),
        ({"zones": ["c"]}, "link/a->c", "partitioned", True),
        ({"zones": ["c"]}, "link/a->b", "partitioned", False),
        ({"zones": ["c"]}, "cluster/prod", "blind", True),
        ({"confidence": "confirmed"}, "zone/c", "partitioned", False),
        ({"confidence": "confirmed"}, "zone/c", "recovered", True),
    ],
)
def test_filters(wanted, subject, state, passes):
    assert matches(FilterSettings.model_validate(wanted), event(subject, state)) == passes


async def test_a_flood_of_events_does_not_stop_the_tidying():
    async with dispatching() as dispatcher:
        dispatcher.add("collector", Collector())
        publish(dispatcher, [event()])

        def first_is_gone_amid_more():
            publish(dispatcher, [event()])
            [(oldest, _)] = dispatcher.outbox.read(BOTH_LANES, 0, 1)
            return oldest > 1

        assert await soon(first_is_gone_amid_more, "the tidying", every=0.005)


async def test_a_sink_that_is_dead_for_a_day_gets_all_and_holds_up_nobody(tmp_path, receiver):
    day = 86400
    tries_a_day = day / SinkSettings().retry.longest
    with Receiver() as dead:
        dead.stop()
        hooks = [{"name": "well", "url": receiver.url}, {"name": "dead", "url": dead.url}]
        at_once = {"first": 1e-6, "longest": 1e-6}
        async with dispatching(tmp_path, webhooks=hooks, retry=at_once) as dispatcher:
            hourly = [event(time=time.time() - ago) for ago in range(day, 0, -3600)]
            publish(dispatcher, hourly)
            await soon(lambda: ids(receiver.events) == ids(hourly), "the sink that is well")
            await soon(lambda: dispatcher.status()[1].failures > tries_a_day, "a day's tries")
            dead.start()
            assert await dispatcher.drain(90)
        assert ids(dead.events) == ids(receiver.events) == ids(hourly)

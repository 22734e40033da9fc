"""The faults that a seed draws. Each begins now, and schedules its own end."""


def _zone(run):
    return run.rng.choice(run.zones)


def _node(run):
    return run.rng.choice(sorted(run.cluster.machines.keys() - run.homes) or ["nobody"])


def _for_a_while(run, kind, *targets, seconds=None, hang=0.0):
    cluster = run.cluster
    cluster.begin(kind, *targets)
    seconds = seconds or run.rng.uniform(3, 90)
    cluster.after(seconds, lambda: cluster.end(kind, *targets, hang=hang))
    run.busy_for(seconds + hang)
    return seconds


def zone_cut(run):
    zone = _zone(run)
    seconds = _for_a_while(run, "cut", zone, hang=run.rng.choice((0, 36)))
    run.truth.expect_partition(zone, seconds)
    if run.rng.random() < 0.3:
        etcd_election(run)
    if run.rng.random() < 0.2:
        hanging = [name for name in run.cluster.machines if run.rng.random() < 1 / 3]
        _for_a_while(run, "silence", *hanging, seconds=45)


def flapping_zone(run):
    zone, start = _zone(run), 0
    for _ in range(run.rng.randint(2, 4)):
        seconds = run.rng.uniform(1, 18)
        run.cluster.after(start, lambda s=seconds: _for_a_while(run, "cut", zone, seconds=s))
        start += seconds + run.rng.uniform(1, 18)
    run.busy_for(start)


def partial_cut(run):
    one, other = run.rng.sample(run.zones, 2)
    _for_a_while(run, "link", (one, other), (other, one))


def one_way_cut(run):
    _for_a_while(run, "link", tuple(run.rng.sample(run.zones, 2)))


def pod_network_cut(run):
    _for_a_while(run, "pods", _zone(run))


def lost_node(run):
    _for_a_while(run, run.rng.choice(("cut", "off", "silence")), _node(run))


def silent_kubelets(run):
    _for_a_while(run, "silence", *run.rng.sample(run.zones, run.rng.choice((1, len(run.zones)))))


def dead_agents(run):
    _for_a_while(run, "agent", run.rng.choice((_zone(run), _node(run))))


def packet_loss(run):
    run.cluster.slow_share = run.leader.report_loss = 0.1


def clock_jump(run):
    for machine in run.cluster.select(_zone(run)):
        machine.skew += run.rng.uniform(-86400, 86400)


def etcd_election(run):
    """Some renewals that were under way hang until their request times out."""
    run.cluster.begin_outage()
    run.cluster.after(run.rng.uniform(1, 6), run.cluster.end_outage, 7, 0.2)
    run.busy_for(15)


def api_outage(run):
    seconds = run.rng.uniform(15, 60)
    run.cluster.begin_outage()
    run.cluster.after(seconds, run.cluster.end_outage, run.rng.choice((0, 40)))
    run.busy_for(seconds + 40)


def stalled_watch(run):
    seconds = run.rng.uniform(1, 40)
    run.leader.stall(seconds, run.rng.choice((2, 5, float("inf"))))
    run.busy_for(2 * seconds)


def relist(run):
    run.leader.break_watch(run.rng.uniform(0, 5))


def maintenance(run):
    cluster = run.cluster
    names = [m.name for m in cluster.select(run.rng.choice((_zone(run), _node(run))))]
    drain, away = run.rng.uniform(5, 20), run.rng.uniform(5, 60)
    run.truth.planned.update(names)
    for name in names:
        cluster.api.set_cordon(name)
        cluster.after(drain + away + 20, cluster.api.set_cordon, name, False)
    rebooting = [name for name in names if name not in run.homes]
    cluster.after(drain, lambda: _for_a_while(run, "off", *rebooting, seconds=away))
    run.busy_for(drain + away + 20)


def sick_node(run):
    api, name, seconds = run.cluster.api, _node(run), run.rng.uniform(1, 40)
    api.set_condition(name, "KernelDeadlock", "True")
    run.cluster.after(seconds, api.set_condition, name, "KernelDeadlock", "False")
    run.busy_for(seconds)


def replaced_node(run):
    if machine := run.cluster.machines.get(_node(run)):
        run.cluster.delete(machine.name)
        run.writer.foreign.discard(machine.name)
        run.cluster.join(machine.name, machine.zone)


def leader_change(run):
    run.change_leader()


ALL = (
    *[zone_cut] * 4,
    *[leader_change] * 2,
    *[lost_node] * 2,
    flapping_zone,
    partial_cut,
    one_way_cut,
    pod_network_cut,
    silent_kubelets,
    dead_agents,
    packet_loss,
    clock_jump,
    etcd_election,
    api_outage,
    stalled_watch,
    relist,
    maintenance,
    sick_node,
    replaced_node,
)
HARMLESS = (
    packet_loss,
    clock_jump,
    etcd_election,
    stalled_watch,
    relist,
    leader_change,
    dead_agents,
)
"""What a quiet cluster also lives through: none of it is a reason for a verdict."""

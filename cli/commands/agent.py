"""`zonewatch agent`."""

from pathlib import Path

import click

from zonewatch.cli.options import FILE, config_option, output_option, settings_from
from zonewatch.config.text import printable


@click.command("agent")
@config_option
@click.option("--node", metavar="NAME", help="The Node that this agent runs on.")
@click.option("--address", metavar="IP", help="Where other agents reach this one.")
@click.option("--controller", multiple=True, metavar="HOST", help="A replica. Repeatable.")
@click.option("--state-dir", type=FILE, metavar="D", help="Where it keeps its peers.")
@click.option("--status", is_flag=True, help="Ask the running agent which side it is on.")
@click.option(
    "--reset-connections",
    is_flag=True,
    help="Do not probe, but reset this node's connections to shifted endpoints.",
)
@output_option("text", "json")
def command(
    config: Path | None,
    controller: tuple[str, ...],
    status: bool,
    reset_connections: bool,
    output: str,
    **ours: object,
) -> None:
    """Run a node's agent. It probes its peers, reports to the replicas and answers the gate."""
    import asyncio
    import gc

    import msgspec

    from zonewatch.agent.app import run_agent
    from zonewatch.agent.peer_file import state_dir_of
    from zonewatch.agent.side import read_status
    from zonewatch.common.logs import configure_logging

    settings = settings_from(config, agents=ours | {"controllers": controller or None})
    if reset_connections:
        from zonewatch.agent.conntrack.resetter import run_resetter

        configure_logging(settings.telemetry)
        asyncio.run(run_resetter(settings.agents))
        return
    if not status:
        configure_logging(settings.telemetry)
        gc.freeze()
        asyncio.run(run_agent(settings))
        return
    found = read_status(state_dir_of(settings.agents))
    if output == "json":
        click.echo(msgspec.json.encode(found))
        return
    lines = [f"{found.node} in zone {found.zone or '(none)'}, {found.side}"]
    lines += [
        f"  {peer.reachability or 'waiting':8} {peer.node}"
        f" ({peer.zone or 'no zone'}, {peer.address})"
        for peer in found.peers
    ]
    lines += [
        f"  {'answers' if alive else 'silent':8} replica {address}"
        for address, alive in found.replicas.items()
    ]
    lines.append("dropped: " + ", ".join(f"{n} {why}" for why, n in found.dropped.items()))
    click.echo("\n".join(map(printable, lines)))

"""`zonewatch sink`: manage webhooks, and re-send what was set aside."""

import json
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from zonewatch.cli.options import FILE, cluster_options, output_option
from zonewatch.config.errors import InputError, ZonewatchError
from zonewatch.config.text import printable

if TYPE_CHECKING:
    from zonewatch.cli.webhooksinks.managing import WebhookSinkClient
    from zonewatch.config.settings import Settings

T = TypeVar("T")

state_dir_option = click.option(
    "--state-dir", type=FILE, metavar="D", help="The outbox of a `zonewatch run` on this machine."
)
wait_option = click.option(
    "--wait", type=float, default=45, show_default=True, help="Seconds to wait for a controller."
)


@click.group("sink")
def command() -> None:
    """Manage webhooks, and re-send what was set aside."""


@command.command()
@click.argument("name")
@click.option("--url", help="Where to POST.")
@click.option("--url-file", type=FILE, metavar="F", help="A file with a URL that is a secret.")
@click.option(
    "--format",
    type=click.Choice(["cloudevents", "slack", "alertmanager"], case_sensitive=False),
    default="cloudevents",
    show_default=True,
)
@click.option("--per", type=click.Choice(["incident", "event"]), help="[default: incident]")
@click.option("--secret-file", type=FILE, metavar="F", help="[default: a new signing secret]")
@click.option("--header", multiple=True, metavar="NAME:VALUE", help="Kept in the Secret.")
@click.option("--ca-file", type=FILE, metavar="F", help="The CA of the receiver's certificate.")
@click.option("--scope", "scopes", multiple=True, help="Only events of these scopes.")
@click.option("--state", "states", multiple=True, help="Only events with these states.")
@click.option("--zone", "zones", multiple=True, help="Only events of these zones.")
@click.option("--confirmed", is_flag=True, help="Only confirmed verdicts.")
@click.option("--replace", is_flag=True, help="Change an existing sink, and keep its backlog.")
@cluster_options
def add(settings: "Settings", name: str, replace: bool, **options: Any) -> None:
    """Register a webhook as a WebhookSink. It first gets the incidents now open."""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise InputError(f"{name!r} cannot be a name: use lower-case letters, digits and dashes")
    spec, values = _spec_and_secret(options)
    secret = _in_cluster(settings, lambda sinks: sinks.add(name, spec, values, replace))
    click.echo(f"Registered {name}. Try it with: zonewatch sink test {name}")
    if secret and not options["secret_file"]:
        click.echo(
            f"Its signing secret: kubectl -n {settings.kubernetes.namespace} get secret {secret} "
            "-o jsonpath='{.data.secret}' | base64 -d"
        )


@command.command("list")
@state_dir_option
@output_option("text", "json")
@cluster_options
def list_sinks(settings: "Settings", state_dir: Path | None, output: str) -> None:
    """Show each sink's backlog, its problem, and what was set aside."""
    from zonewatch.cli.webhooksinks.listing import as_text, local_rows, resource_row

    rows = local_rows(settings.sinks, _directory(settings, state_dir))
    try:
        rows += map(resource_row, _in_cluster(settings, lambda sinks: sinks.all()))
    except ZonewatchError as error:
        if all(row["name"] == "stdout" and row["backlog"] is None for row in rows):
            raise
        click.echo(printable(f"WebhookSinks are not listed: {error}"), err=True)
    click.echo(json.dumps({"sinks": rows}, indent=2) if output == "json" else as_text(rows))


@command.command()
@click.argument("name")
@wait_option
@cluster_options
def test(settings: "Settings", name: str, wait: float) -> None:
    """Send a test event: from here to a sink of the settings, else from the controller."""
    import asyncio

    from zonewatch.sinks.base import SinkContext
    from zonewatch.sinks.registry import configured
    from zonewatch.sinks.trial import try_out

    if local := next((sink for sink in configured(settings.sinks) if sink.name == name), None):
        allowed = settings.sinks.allowed_destinations
        sink = local.build(
            SinkContext(settings.cluster, allowed_destinations=allowed, proxy=settings.sinks.proxy)
        ).sink
        problem = asyncio.run(try_out(sink, settings.cluster))
    else:
        problem = _in_cluster(settings, lambda sinks: sinks.test(_bare(name), wait))
    if problem:
        raise ZonewatchError(f"{name} did not take the test event: {problem}")
    click.echo(f"{name} took the test event.")


@command.command()
@click.argument("name")
@cluster_options
def remove(settings: "Settings", name: str) -> None:
    """Delete a WebhookSink, its backlog, and the Secret that `add` made for it."""
    _in_cluster(settings, lambda sinks: sinks.remove(_bare(name)))
    click.echo(f"Removed {name}.")


@command.command()
@click.argument("name")
@state_dir_option
@wait_option
@cluster_options
def resend(settings: "Settings", name: str, state_dir: Path | None, wait: float) -> None:
    """Send again the events that a sink refused."""
    from zonewatch.sinks.outbox.inspection import request_resend, stored_sinks
    from zonewatch.sinks.registry import configured

    directory = _directory(settings, state_dir)
    if name == _bare(name) and (stored := stored_sinks(directory).get(name)):
        count = len(stored.set_aside)
        request_resend(directory, name)
    elif any(sink.name == name for sink in configured(settings.sinks)):
        raise InputError(
            f"{directory} has no outbox for {name}: give --state-dir, or run this in the "
            "controller's pod with kubectl exec"
        )
    else:
        count = _in_cluster(settings, lambda sinks: sinks.resend(_bare(name), wait))
    click.echo(f"Queued {count} event{'' if count == 1 else 's'} for {name} again.")


def _spec_and_secret(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    from zonewatch.sinks.credentials import read_file

    if bool(options["url"]) == bool(options["url_file"]):
        raise InputError("give one of --url and --url-file")
    spec: dict[str, Any] = {key: options[key] for key in ("format", "per") if options[key]}
    values = {}
    url = options["url"] or read_file(options["url_file"])
    if options["url_file"] or options["format"] == "slack" or re.search("[@?]", url):
        values["url"] = url
    else:
        spec["url"] = url
    if options["secret_file"]:
        values["secret"] = read_file(options["secret_file"])
    if options["ca_file"]:
        spec["ca"] = read_file(options["ca_file"])
    for header in options["header"]:
        if not (found := re.fullmatch(r"([\w.-]+)\s*[:=](.*)", header)):
            raise InputError("write --header as NAME:VALUE")
        values[f"header.{found[1]}"] = found[2].strip()
    spec["filter"] = {"confidence": "confirmed"} if options["confirmed"] else {}
    for key in ("scopes", "states", "zones"):
        text = ",".join(options[key])
        if items := re.findall(r"[^,\s]+", text if key == "zones" else text.lower()):
            spec["filter"][key] = items
    return spec, values


def _bare(name: str) -> str:
    from zonewatch.sinks.webhook_resource import PREFIX

    return name.removeprefix(PREFIX)


def _directory(settings: "Settings", state_dir: Path | None) -> Path:
    from zonewatch.daemon.app import state_directory

    return state_dir or state_directory(settings)


def _in_cluster(settings: "Settings", work: Callable[["WebhookSinkClient"], Awaitable[T]]) -> T:
    import asyncio

    from zonewatch.cli.webhooksinks.managing import WebhookSinkClient
    from zonewatch.kube.client.api import connect

    async def connected() -> T:
        async with connect(settings.kubernetes) as kube:
            return await work(WebhookSinkClient(kube, settings))

    return asyncio.run(connected())

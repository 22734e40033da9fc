"""`zonewatch inject`."""

from pathlib import Path
from typing import Any

import click

from zonewatch.cli.options import FILE, config_option, output_option, settings_from
from zonewatch.config.errors import InputError
from zonewatch.config.text import printable


@click.command("inject")
@click.option(
    "-f",
    "--file",
    "files",
    type=FILE,
    multiple=True,
    required=True,
    metavar="FILE",
    help="A manifest in YAML or JSON; - is standard input.",
)
@click.option("--image", metavar="IMAGE", help="The zonewatch image. [default: gate.image]")
@output_option("yaml", "json")
@config_option
def command(files: tuple[Path, ...], image: str | None, output: str, config: Path | None) -> None:
    """Add the gate to the workloads of a manifest that declare a quorum, and print it."""
    import json

    from zonewatch.analysis.sources.reader import read_documents
    from zonewatch.analysis.sources.yaml_dialect import dump_documents
    from zonewatch.gate.declaration import LABEL

    gate = settings_from(config).gate
    if not (image := image or gate.image):
        raise InputError("name the installed zonewatch image with --image, or in gate.image")
    documents, declared = [], 0
    for file in files:
        for document in filter(None, read_documents(file)):
            items = document.get("items") if isinstance(document, dict) else None
            for item in items if isinstance(items, list) else [document]:
                declared += _inject(item, str(file), image, gate.port)
                documents.append(item)
    if not declared:
        click.echo(f"zonewatch: no pod template has the label {LABEL}", err=True)
    if output == "json":
        listed = {"apiVersion": "v1", "kind": "List", "items": documents}
        click.echo(json.dumps(listed, indent=2, default=str))
    else:
        click.echo(dump_documents(documents), nl=False)


def _inject(workload: Any, source: str, image: str, port: int) -> bool:
    from zonewatch.gate.declaration import DeclarationError
    from zonewatch.gate.injection import is_gated, template_of, with_gate

    if not isinstance(workload, dict):
        raise InputError(f"{source}: holds something that is not a Kubernetes object")
    if (template := template_of(workload)) is None:
        return False
    metadata = workload.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    where = f"{source}: {workload.get('kind')}/{name}"
    try:
        if is_gated(template):
            note = "has its gate already; to change it, inject the original manifest"
            click.echo(printable(f"zonewatch: {where} {note}"), err=True)
            return True
        injected = with_gate(template, image, port)
    except DeclarationError as error:
        raise InputError(f"{where}: {error}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{where}: not a valid pod template ({error!r})") from None
    template.update(injected)
    return injected is not template

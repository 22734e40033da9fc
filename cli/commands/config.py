"""`zonewatch config`."""

from typing import TYPE_CHECKING

import click

from zonewatch.cli.options import cluster_options, output_option

if TYPE_CHECKING:
    from zonewatch.config.settings import Settings


@click.command("config")
@cluster_options
@click.option("--check", is_flag=True, help="Only check the settings.")
@click.option("--schema", is_flag=True, help="Print the settings' JSON Schema instead.")
@output_option("yaml", "json")
def command(settings: "Settings", check: bool, schema: bool, output: str) -> None:
    """Check the settings, and print those in effect with secrets masked."""
    import json

    from zonewatch.analysis.sources.yaml_dialect import dump_documents

    if check:
        click.echo("The settings are valid.")
    elif schema:
        click.echo(json.dumps(settings.model_json_schema(), indent=2))
    else:
        values = settings.model_dump(mode="json", by_alias=True)
        if output == "json":
            click.echo(json.dumps(values, ensure_ascii=False))
        else:
            click.echo(dump_documents([values], allow_unicode=True), nl=False)

"""Checks events against the published JSON Schema and AsyncAPI document."""

import json

import jsonschema
import yaml

from tests.servers.programs import REPOSITORY

DOCS = REPOSITORY / "docs"
ASYNCAPI = yaml.safe_load((DOCS / "asyncapi.yaml").read_text())
SCHEMA = json.loads((REPOSITORY / "sinks/node-health.schema.json").read_text())
_events = jsonschema.Draft7Validator(SCHEMA, format_checker=jsonschema.FormatChecker())


def check_event(event):
    _events.validate(event)


def check_message(kind, headers, body, key=None):
    """`kind` is `record` for Kafka, `request` for a webhook."""
    message = ASYNCAPI["components"]["messages"][kind]
    assert json.loads((DOCS / message["payload"]["$ref"]).read_text()) == SCHEMA
    check_event(json.loads(body))
    described = message["headers"] | {"components": ASYNCAPI["components"]}
    jsonschema.Draft7Validator(described).validate(headers)
    if kind == "record":
        jsonschema.Draft7Validator(message["bindings"]["kafka"]["key"]).validate(key)

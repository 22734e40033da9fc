"""What the standard `OTEL_*` variables ask for, read without importing OpenTelemetry."""

import os
from typing import Literal

Signal = Literal["TRACES", "METRICS"]


def disabled() -> bool:
    return os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"


def otlp_option(signal: Signal, name: str) -> str:
    specific = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}")
    return (specific or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()


def exporters(signal: Signal) -> set[str]:
    """The specification's default is OTLP to localhost. We send nothing unasked."""
    named = os.environ.get(f"OTEL_{signal}_EXPORTER", "").lower().replace(",", " ").split()
    if not named:
        return {"otlp"} if otlp_option(signal, "ENDPOINT") else set()
    return set(named) - {"none", "prometheus"}

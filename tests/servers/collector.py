"""The receiving end of OTLP over HTTP, which decodes with OpenTelemetry's own protobuf types."""

import os

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.servers.receiver import Receiver


def set_otel(monkeypatch, **variables):
    """These `OTEL_*` variables, and no others."""
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_{name}", str(value))


def attributes(owner):
    return {pair.key: pair.value.string_value or pair.value.int_value for pair in owner.attributes}


class Collector(Receiver):
    def __init__(self):
        super().__init__(answer=lambda request: 200)
        self.url = f"http://127.0.0.1:{self.port}"

    def traces(self):
        sent = self._bodies("traces", ExportTraceServiceRequest)
        return [resource for request in sent for resource in request.resource_spans]

    def spans(self, name):
        scopes = (scope for resource in self.traces() for scope in resource.scope_spans)
        return [span for scope in scopes for span in scope.spans if span.name == name]

    def metrics(self, name):
        sent = self._bodies("metrics", ExportMetricsServiceRequest)
        scopes = (
            scope for one in sent for of in one.resource_metrics for scope in of.scope_metrics
        )
        return [metric for scope in scopes for metric in scope.metrics if metric.name == name]

    def _bodies(self, signal, kind):
        return [kind.FromString(one.body) for one in self.accepted if one.path == f"/v1/{signal}"]

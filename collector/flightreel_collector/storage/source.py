"""The resource and the scope that some spans share, stored once for them."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans

from flightreel.core import spanformat
from flightreel_collector.conventions import attributes_of
from flightreel_collector.conventions.attributes import label


class Source:
    def __init__(self, stored: bytes) -> None:
        self.stored = stored
        self.message = ResourceSpans.FromString(stored)
        self.attributes: dict[str, Any] = attributes_of(self.message.resource.attributes)
        self.scope_name = self.message.scope_spans[0].scope.name
        get = self.attributes.get
        self.service = label(get("service.name"))
        self.environment = label(get("deployment.environment.name") or get("deployment.environment"))
        self.code_version = label(get(spanformat.CODE_VERSION))

    @classmethod
    def of(cls, group: ResourceSpans, scope: ScopeSpans) -> "Source":
        empty = ScopeSpans(scope=scope.scope, schema_url=scope.schema_url)
        message = ResourceSpans(resource=group.resource, schema_url=group.schema_url, scope_spans=[empty])
        return cls(message.SerializeToString())

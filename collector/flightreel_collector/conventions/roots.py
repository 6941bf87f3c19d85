"""What any producer's root says of the world outside its run."""

import re

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core import external_ids, spanformat
from flightreel_collector.conventions.attributes import Attributes, label, text
from flightreel_collector.conventions.summary import Summary

_CALLER = re.compile(r"[0-9a-f]{32}-[0-9a-f]{16}")


def read_root(span: Span, attributes: Attributes, summary: Summary) -> None:
    if spanformat.REPLAY_ID in attributes:
        return  # it stands for its original, whose ids and caller these are
    read_external_ids(attributes, summary)
    caller = text(attributes.get(spanformat.CALLER))
    if not caller and span.links:
        caller = f"{span.links[0].trace_id.hex()}-{span.links[0].span_id.hex()}"
    if caller and _CALLER.fullmatch(caller):
        summary.caller = caller


def read_external_ids(attributes: Attributes, summary: Summary) -> None:
    if given := attributes.get(spanformat.EXTERNAL_IDS):
        items = given[: external_ids.MOST] if isinstance(given, list) else [given]
        texts = [str(item).strip() for item in items if type(item) in (str, int)]
        # One that no column takes as it is can still be found by its key.
        summary.external_ids = [
            each if label(each) == each else external_ids.key_of(each) for each in texts if each
        ]

"""Scores that arrive as records."""

from collections import Counter
from collections.abc import Sequence

from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic import ValidationError

from flightreel.core import spanformat
from flightreel.core.external_ids import key_of
from flightreel.schema.scores import Score
from flightreel_collector.conventions import attributes_of
from flightreel_collector.storage import scores
from flightreel_collector.storage.columns import MAX_NS
from flightreel_collector.storage.database import Database
from flightreel_collector.storage.times import from_nanoseconds


def store_scores(db: Database, records: Sequence[Span], refusals: Counter[str]) -> None:
    given = []
    for record in records:
        get = attributes_of(record.attributes).get
        try:
            score = Score.model_validate(
                {
                    "name": get(spanformat.SCORE_NAME),
                    "value": get(spanformat.SCORE_VALUE),
                    "comment": get(spanformat.SCORE_COMMENT),
                    "author": scores.APPLICATION,
                    "created_at": from_nanoseconds(min(record.start_time_unix_nano, MAX_NS)),
                }
            )
        except ValidationError:
            refusals["a score needs a valid name and value"] += 1
        else:
            given.append((key_of(str(get(spanformat.SCORE_RUN) or record.trace_id.hex())), score))
    if given and (refused := scores.accept(db, given)):
        refusals[scores.FULL] += refused

from flightreel_collector.conventions import payload, summarise
from tests.storage.spans import Trace


def test_a_retrieval_shows_its_query_and_its_documents():
    attributes = {
        "gen_ai.operation.name": "retrieval",
        "gen_ai.retrieval.query.text": "refund policy",
        "gen_ai.retrieval.documents": '[{"id": "faq-7", "score": 0.9}]',
    }
    span = Trace().span("retrieval faq", attributes=attributes)
    shown = payload(span, {}, "scope")
    assert (shown.input, shown.output) == ("refund policy", [{"id": "faq-7", "score": 0.9}])
    assert "refund policy" in summarise(span, {}, "scope").texts

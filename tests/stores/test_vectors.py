"""LangChain's interfaces, and Qdrant in a folder."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore

from flightreel.integrations.data.searches import is_reading_rpc, is_search
from flightreel.schema.data_calls import Query
from tests.calls.harness import Person, record
from tests.stores.differential import compare, node_of
from tests.support.processes import python

BOTH = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
EMBEDDER = DeterministicFakeEmbedding(size=8)


@pytest.fixture
def pages():
    return InMemoryVectorStore.from_texts(["leave", "pay"], EMBEDDER, ids=["1", "2"])


def texts(documents):
    return [each.page_content for each in documents]


@BOTH
def test_a_search_is_served_after_an_ingest_and_another_is_live(pages, is_async):
    def searching(query):
        def program():
            search = pages.asimilarity_search if is_async else pages.similarity_search
            return texts((yield search(query, k=1)))

        return node_of(program, is_async)

    original = record(searching("sick days"))
    pages.add_texts(["sick days", "desks"])
    other = original.replay(code=searching("desks"))

    assert original.replay(offline=True).got == original.got != ["sick days"]
    assert other.got == ["desks"]
    assert [each.name for each in other.caveats("live_read")] == ["vectorstore similarity_search"]
    assert original.tree[-1].endswith("work/vectorstore similarity_search/embeddings embed_query")


def test_a_search_is_shown_with_its_documents_and_scores(pages):
    original = record(lambda _: pages.similarity_search("pay"))

    shown = Query.of(original.one("vectorstore similarity_search"), 10)

    assert shown.statement == "pay" and shown.columns == ["score", "id", "text"]
    assert shown.rows[0] == ["1", "2", "pay"] and shown.summary == "2 documents"


def test_another_embedder_makes_another_search(pages):
    original = record(lambda _: texts(pages.similarity_search("pay")))
    wider = InMemoryVectorStore.from_texts(["other"], DeterministicFakeEmbedding(size=9))

    assert original.replay(code=lambda _: texts(wider.similarity_search("pay"))).got == ["other"]


def test_a_store_that_the_node_fills_is_searched_again_if_it_is_filled_otherwise():
    def node(*given):
        return lambda _: texts(
            InMemoryVectorStore.from_texts(list(given), EMBEDDER).similarity_search("a", k=1)
        )

    original = record(node("b", "c"))

    assert original.replay(offline=True).got == original.got
    assert original.replay(code=node("a", "c")).got == ["a"]


def test_a_fix_in_the_applications_own_store_is_run():
    def node(store):
        return lambda _: texts(store.similarity_search("q"))

    class Buggy(InMemoryVectorStore):
        def similarity_search(self, query):
            return []

    class Mended(InMemoryVectorStore):
        def similarity_search(self, query):
            return [Document(query)]

    Mended.__name__ = "Buggy"

    assert record(node(Buggy(EMBEDDER))).replay(code=node(Mended(EMBEDDER))).got == ["q"]


def test_a_stub_for_a_search_is_plain_text(pages):
    original = record(
        lambda _: [(each.page_content, score) for each, score in pages.similarity_search_with_score("pay")]
    )

    assert original.replay(stubs={"vectorstore": [["desks", 0.5]]}).got == [("desks", 0.5)]


@pytest.mark.slow
@BOTH
def test_a_served_qdrant_program_sees_what_a_live_one_does(tmp_path, dead_port, is_async):
    from qdrant_client import AsyncQdrantClient, QdrantClient, models

    def program(place, see):
        client = (AsyncQdrantClient if is_async else QdrantClient)(**place)
        see((yield client.collection_exists("pages")))
        see((yield client.create_collection("pages", models.VectorParams(size=2, distance="Cosine"))))
        points = [
            models.PointStruct(id=at, vector=[1, at], payload={"text": f"page {at}"}) for at in range(3)
        ]
        see((yield client.upsert("pages", points)))
        only = models.Filter(must=[models.HasIdCondition(has_id=[1, 2])])
        see((yield client.query_points("pages", [1.0, 0.0], query_filter=only, with_vectors=True)))
        see((yield client.scroll("pages", limit=2)))
        see((yield client.get_collection("pages")))
        see((yield client.delete("pages", [0])))
        see((yield client.count("pages")))
        try:
            yield client.retrieve("none", [1])
        except ValueError as error:
            see(error)
        yield client.close()

    folder = tmp_path / "store"
    original = compare(
        program,
        {"path": str(folder)},
        {"url": f"http://127.0.0.1:{dead_port}"},
        lambda: shutil.rmtree(folder, ignore_errors=True),
        is_async=is_async,
    )

    shown = Query.of(original.one("qdrant query_points"), 10)
    assert shown.rows == [["0.7071", "1", "page 1"], ["0.4472", "2", "page 2"]]


@pytest.mark.slow
def test_a_changed_write_through_langchain_is_held(tmp_path):
    from langchain_qdrant import QdrantVectorStore

    def opened():
        return QdrantVectorStore.from_existing_collection("pages", EMBEDDER, path=str(tmp_path))

    def node(text):
        def work(_):
            store = opened()
            store.add_texts([text])
            found = texts(store.similarity_search(text, k=9))
            store.client.close()
            return sorted(found)

        return work

    QdrantVectorStore.from_texts(["a"], EMBEDDER, path=str(tmp_path), collection_name="pages").client.close()
    original = record(node("b"))

    assert original.replay(offline=True).got == ["a", "b"]
    assert original.replay(code=node("c")).outcome.status == "paused"
    assert original.replay(code=node("c"), person=Person(("answer", ["id"]))).got == ["a", "b"]
    assert original.replay(code=node("d"), person=Person("continue")).got == ["a", "b", "d"]


@pytest.mark.parametrize(
    ("address", "reads"),
    [
        ("es.internal/logs-*/_search", True),
        ("es.internal/logs/_delete_by_query", False),
        ("es.internal/logs/_doc", False),
        ("qdrant/collections/pages/points/query", True),
        ("qdrant/collections/pages/points/delete", False),
        ("qdrant/collections/pages/points/payload", False),
        ("chroma/api/v2/tenants/t/databases/d/collections/c/query", True),
        ("chroma/api/v2/tenants/t/databases/d/collections/c/upsert", False),
        ("pages-1.svc.pinecone.io/query", True),
        ("pages-1.svc.pinecone.io/vectors/upsert", False),
        ("notpinecone.io/query", False),
        ("api.tavily.com/search", True),
        ("shop.example/search", False),
        ("meili/indexes/pages/search", True),
        ("meili/indexes/pages/documents", False),
    ],
)
def test_which_posts_only_read(address, reads):
    host, _, path = address.partition("/")
    assert is_search(host, f"/{path}", b"{}") is reads


@pytest.mark.parametrize(
    ("method", "path", "body", "reads"),
    [
        ("POST", "/v1/embeddings", {"model": "m", "input": ['say "embedding": 1']}, True),
        ("POST", "/v1/embeddings", {"text": "a", "embedding": [0.5]}, False),
        ("POST", "/rest/v1/embeddings", {"text": "a"}, False),
        ("PUT", "/v1/embeddings", {"text": "a"}, False),
        ("DELETE", "/documents/7/embeddings", None, False),
    ],
)
def test_asking_for_embeddings_is_a_read_and_changing_stored_ones_is_held(method, path, body, reads):
    def answer(request):
        sent.append(request)
        return httpx.Response(200)

    def work(_):
        with httpx.Client(transport=httpx.MockTransport(answer)) as client:
            client.request(method, f"http://127.0.0.1{path}", json=body)

    sent = []
    outcome = record(lambda _: None).replay(code=work).outcome

    assert (outcome.status, len(sent)) == (("ok", 1) if reads else ("paused", 0))


def test_which_graphql_queries_and_rpcs_only_read():
    assert is_search("weaviate", "/v1/graphql", b'{"query": "{ Get { Page { text } } }"}')
    assert not is_search("hasura", "/v1/graphql", b'{"query": "mutation { Get { id } }"}')
    reads = ["shop.Orders/GetOrder", "shop.Orders/List", "qdrant.Points/Query", "grpc.health.v1.Health/Check"]
    others = ["shop.Orders/GetOrCreateCart", "shop.Orders/Listen", "shop.Sql/Query", "shop.Cart/CheckOut"]
    reads += ["shop.Orders/ListLocks", "shop.Orders/GetSettings", "shop.Orders/GetByID"]
    acting = "Get_or_create GetORCreate GetSet GetLock GetNextId GetThenDelete CountDown SearchReplace"
    others += [f"shop.Orders/{name}" for name in acting.split()]
    assert all(map(is_reading_rpc, reads)) and not any(map(is_reading_rpc, others))


@pytest.mark.parametrize("first", ["vectorstores.base", "embeddings.embeddings"])
def test_both_interfaces_are_hooked_whichever_is_imported_first(first):
    program = f"""
from flightreel.integrations import registry
registry.install()
import langchain_core.{first}
from langchain_core.embeddings import FakeEmbeddings
from langchain_core.vectorstores import InMemoryVectorStore
registry.require_hooks()
print(FakeEmbeddings.embed_query.__wrapped__, InMemoryVectorStore.search.__wrapped__)
"""
    assert "VectorStore.search" in python("-c", program, check=True).stdout


@pytest.mark.slow
@BOTH
def test_a_remote_qdrants_requests_are_not_steps_of_their_own(is_async):
    from qdrant_client import AsyncQdrantClient, QdrantClient

    class Qdrant(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer({"version": "1.21.0"})

        def do_POST(self):
            limit = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["limit"]
            self.answer({"result": {"points": [{"id": at, "version": 0, "score": 1} for at in range(limit)]}})

        def answer(self, body):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def node(limit):
        def program():
            client = (AsyncQdrantClient if is_async else QdrantClient)(
                f"http://127.0.0.1:{remote.server_port}"
            )
            found = yield client.query_points("pages", [1.0], limit=limit)
            yield client.close()
            return len(found.points)

        return node_of(program, is_async)

    with ThreadingHTTPServer(("127.0.0.1", 0), Qdrant) as remote:
        threading.Thread(target=remote.serve_forever, args=(0.05,), daemon=True).start()
        original = record(node(1))
        wider = original.replay(code=node(2))
        remote.shutdown()

    assert not original.of_kind("http") and original.replay(offline=True).got == 1
    assert wider.got == 2 and [each.name for each in wider.caveats("live_read")] == ["qdrant query_points"]

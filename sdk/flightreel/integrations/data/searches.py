"""The POSTs and RPCs of common search and vector services that only read."""

import re

_NAME = r"[^/]+"
_ANYWHERE = re.compile(
    "(?:"
    + "|".join(
        (
            # Elasticsearch and OpenSearch
            r"/_(?:m?search(?:/template)?|search/scroll|count|mget|field_caps|knn_search|m?termvectors|terms_enum)",
            # Qdrant
            rf"/collections/{_NAME}/(?:facet|points(?:/(?:scroll|count|search/matrix/(?:pairs|offsets)"
            r"|(?:query|search|recommend|discover)(?:/batch|/groups)?))?)",
            # Chroma
            rf"/api/v\d/(?:tenants/{_NAME}/databases/{_NAME}/)?collections/{_NAME}/(?:query|get|search)",
            # Milvus
            r"/v\d/(?:vectordb/entities|vector)/(?:search|hybrid_search|query|get)",
            r"/v2/vectordb/collections/(?:list|describe|has)",
            # Meilisearch, Typesense and Algolia
            rf"/indexes/{_NAME}/(?:search|facet-search|similar|documents/fetch)|/multi[-_]search",
            rf"/1/indexes/{_NAME}/(?:query|queries|browse)",
            # Azure AI Search, Solr and Vespa
            r"/docs/(?:search|suggest|autocomplete|search\.post\.(?:search|suggest|autocomplete))",
            rf"/solr/{_NAME}/(?:select|query)",
            # Rerankers, and Bedrock's knowledge bases
            rf"/v\d/rerank|/knowledgebases/{_NAME}/retrieve",
            # OpenAI's vector stores
            rf"/vector_stores/{_NAME}/search",
        )
    )
    + ")/?$"
)
_BY_HOST = {
    host: re.compile(paths)
    for host, paths in {
        "pinecone.io": rf"/query|/describe_index_stats|/embed|/rerank|/records/namespaces/{_NAME}/search",
        "turbopuffer.com": rf"/v\d/namespaces/{_NAME}/query",
        "upstash.io": rf"/(?:query|query-data|fetch|range)(?:/{_NAME})?",
        "api.tavily.com": r"/search|/extract",
        "api.exa.ai": r"/search|/contents|/findSimilar",
        "google.serper.dev": r"/\w+",
        "api.firecrawl.dev": r"/v\d/search",
        "api.perplexity.ai": r"/search",
        "api.linkup.so": r"/v1/search",
        "api.notion.com": rf"/v1/search|/v1/(?:databases|data_sources)/{_NAME}/query",
        "googleapis.com": r".*:(?:search|findNeighbors|retrieveContexts|rank)",
    }.items()
}
_EMBEDDING = re.compile(r"(?:/embeddings|/api/embed|/v\d/embed|:(?:batchE|e)mbedContents?)$")
_VECTOR = re.compile(rb'"(?:embedding|vector)s?"\s*:')
_WEAVIATE_QUERY = re.compile(rb'\s*\{\s*"query"\s*:\s*"(?:\s|\\n)*\{(?:\s|\\n)*(?:Get|Aggregate|Explore)\b')
_READING_VERB = re.compile(r"(?:Get|BatchGet|List|Search|Describe|Count|Lookup)(?![a-z])")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ACTING_WORDS = frozenset(
    [
        "or",
        "and",
        "then",
        "acquire",
        "add",
        "claim",
        "create",
        "delete",
        "down",
        "increment",
        "insert",
        "lease",
        "lock",
        "new",
        "next",
        "pop",
        "put",
        "remove",
        "replace",
        "reserve",
        "set",
        "up",
        "update",
        "upsert",
    ]
)
"""After a reading verb, as in `GetOrCreateCart`, `GetNextId` and `CountDown`."""
_READING_RPC = re.compile(
    r"grpc\.(?:health|reflection)\..*"
    r"|qdrant\.\w+/(?:Query|Scroll|Recommend|Discover|Facet|CollectionExists|HealthCheck)\w*"
    r"|milvus\.proto\.milvus\.MilvusService/(?:Query|HybridSearch|Connect|(?:Has|Show)[A-Z]\w+)"
    r"|weaviate\.v1\.Weaviate/(?:Aggregate|TenantsGet)"
    r"|VectorService/(?:Query|Fetch)"
    r"|google\..*/(?:FindNeighbors|RunQuery|RunAggregationQuery|(?:Batch)?EmbedContents?)"
)


def is_search(host: str, path: str, body: bytes | None) -> bool:
    """Whether a POST to this address only reads."""
    if _ANYWHERE.search(path) or (path.endswith("/v1/graphql") and _WEAVIATE_QUERY.match(body or b"")):
        return True
    if _EMBEDDING.search(path):
        # A table of that name is sent vectors to keep. PostgREST, as in Supabase, takes only writes by POST.
        return not ("/rest/v1/" in path or _VECTOR.search(body or b""))
    return any(
        f".{host}".endswith(f".{known}") and paths.fullmatch(path) for known, paths in _BY_HOST.items()
    )


def is_reading_rpc(method: str) -> bool:
    """By the verbs that API guides reserve for reads. `method` is `package.Service/Name`."""
    name = method.rpartition("/")[2]
    if _READING_RPC.fullmatch(method):
        return True
    return bool(_READING_VERB.match(name)) and _ACTING_WORDS.isdisjoint(map(str.lower, _WORD.findall(name)))

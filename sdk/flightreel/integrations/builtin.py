"""The integrations that ship with flightreel. A name that starts with a dot is relative to this package."""

from flightreel.integrations.integration import Integration

NEWEST_TESTED = {
    "aiohttp": "3.14.5",
    "crewai": "1.15.44",
    "dspy": "3.5.1",
    "google-adk": "2.17.1",
    "httpx": "0.29.0",
    "httpx2": "2.18.4",
    "langchain-core": "1.9.8",
    "langgraph": "1.3.6",
    "llama-index-core": "0.14.26",
    "llama-index-workflows": "2.26.1",
    "mcp": "2.4.1",
    "openai-agents": "0.30.0",
    "pydantic-ai-slim": "2.85.0",
    "strands-agents": "1.72.0",
    "urllib3": "2.8.1",
}
"""Of the libraries whose private names are hooked, so that a refusal can name a release to go back to."""

FRAMEWORKS = (
    Integration(
        "plain",
        "flightreel.integrations.plain",
        None,
        replayer=".plain.replay",
        tool_target=".plain.tool_target:target",
    ),
    Integration(
        "langgraph",
        "langgraph.pregel",
        ".langgraph.hooks:HOOKS",
        "langgraph>=1.0",
        replayer=".langgraph.replay",
        tool_target=".langgraph.as_tool:target",
        resumable_tools=".langgraph.as_tool",
        end_by_signal=".langgraph.invocation:end_by_signal",
    ),
    Integration("langgraph", "langgraph.pregel", ".langgraph.isolation:HOOKS", "langgraph>=1.0", "replay"),
    Integration(
        "openai_agents",
        "agents",
        ".openai_agents.hooks:HOOKS",
        "openai-agents>=0.17.7",
        confirmed_by="agents.run_context",
        packages=("agents",),
        replayer=".openai_agents.replay",
        graph_tools=".openai_agents.graph_tool:HOOKS",
    ),
    Integration(
        "pydantic_ai",
        "pydantic_ai",
        ".pydantic_ai.hooks:HOOKS",
        "pydantic-ai-slim>=2.3",
        packages=("pydantic_ai",),
        replayer=".pydantic_ai.replay",
        graph_tools=".pydantic_ai.graph_tool:HOOKS",
    ),
    Integration(
        "pydantic_ai", "pydantic_ai.conversation_store", ".pydantic_ai.store:HOOKS", "pydantic-ai-slim>=2.3"
    ),
    Integration(
        "strands",
        "strands",
        ".strands.hooks:HOOKS",
        "strands-agents>=1.45",
        confirmed_by="strands.event_loop",
        packages=("strands",),
        replayer=".strands.replay",
        graph_tools=".strands.graph_tool:HOOKS",
    ),
    Integration(
        "crewai",
        "crewai",
        ".crewai.hooks:HOOKS",
        "crewai>=1.15.1",
        packages=("crewai", "crewai_core"),
        replayer=".crewai.replay",
        graph_tools=".crewai.graph_tool:HOOKS",
    ),
    Integration("crewai", "crewai", ".crewai.bookkeeping:silence", "crewai>=1.15.1", "replay"),
    Integration(
        "google_adk",
        "google.adk",
        ".adk.hooks:HOOKS",
        "google-adk>=2.3",
        packages=("google.adk",),
        replayer=".adk.replay",
        graph_tools=".adk.graph_tool:HOOKS",
    ),
    Integration(
        "llamaindex",
        "workflows",
        ".llamaindex.hooks:HOOKS",
        "llama-index-workflows>=2.22",
        confirmed_by="workflows.context.state_store",
        packages=("workflows", "llama_index"),
        replayer=".llamaindex.replay",
    ),
    Integration(
        "llamaindex",
        "llama_index.core",
        ".llamaindex.tools:HOOKS",
        "llama-index-core>=0.14.23",
        graph_tools=".llamaindex.graph_tool:HOOKS",
    ),
)

_LANGCHAIN = "langchain-core>=1.0"

CLIENTS = (
    Integration(
        "langchain", "langchain_core.language_models.chat_models", ".langchain.models:HOOKS", _LANGCHAIN
    ),
    Integration("langchain", "langchain_core.tools.base", ".langchain.tools:HOOKS", _LANGCHAIN),
    Integration("langchain", "langchain_core.retrievers", ".langchain.retrievers:HOOKS", _LANGCHAIN),
    Integration(
        "langchain", "langchain_core.vectorstores.base", ".langchain.vectors:store_hooks", _LANGCHAIN
    ),
    Integration(
        "langchain", "langchain_core.embeddings.embeddings", ".langchain.vectors:embedding_hooks", _LANGCHAIN
    ),
    Integration("httpx", "httpx", ".http.httpx:HOOKS", "httpx>=0.27"),
    Integration("httpx2", "httpx2", ".http.httpx2:HOOKS", "httpx2>=2.0"),
    Integration("urllib3", "urllib3", ".http.urllib3:HOOKS", "urllib3>=2.2"),
    Integration("botocore", "botocore.client", ".http.aws:client_hooks", "botocore>=1.34"),
    Integration("botocore", "botocore.auth", ".http.aws:signing_hooks", "botocore>=1.34"),
    Integration("requests", "requests", ".http.requests:HOOKS", "requests>=2.31"),
    Integration("urllib", "urllib.request", ".http.urllib:HOOKS"),
    Integration("aiohttp", "aiohttp", ".http.aiohttp:HOOKS", "aiohttp>=3.12"),
    Integration("dspy", "dspy._vendor.lm15.transports", ".http.lm15:HOOKS", "dspy"),
    Integration("mcp", "mcp.client.session", ".mcp:hooks", "mcp>=1.9"),
)

DATA = (
    Integration("sqlite3", "sqlite3", ".data.sql.sqlite:HOOKS"),
    Integration("aiosqlite", "aiosqlite", ".data.sql.aiosqlite:HOOKS", "aiosqlite>=0.19"),
    Integration("psycopg", "psycopg", ".data.sql.psycopg:hooks", "psycopg>=3.1"),
    Integration("psycopg2", "psycopg2", ".data.sql.psycopg2:HOOKS", "psycopg2>=2.9"),
    Integration("asyncpg", "asyncpg", ".data.sql.asyncpg:hooks", "asyncpg>=0.29"),
    Integration("pymysql", "pymysql", ".data.sql.pymysql:HOOKS", "pymysql>=1.1"),
    Integration("duckdb", "duckdb", ".data.sql.duckdb:hooks", "duckdb>=1.1"),
    Integration("redis", "redis", ".data.stores.redis:hooks", "redis>=5", confirmed_by="redis.client"),
    Integration("pymongo", "pymongo", ".data.stores.mongo:hooks", "pymongo>=4.9"),
    Integration("pymongo", "pymongo", ".data.stores.mongo:replay_hooks", "pymongo>=4.9", "replay"),
    Integration("chroma", "chromadb", ".data.stores.chroma:hooks", "chromadb>=1.0"),
    Integration("chroma", "chromadb.api.rust", ".data.stores.chroma:embedded_hooks", "chromadb>=1.0"),
    Integration("qdrant", "qdrant_client", ".data.stores.qdrant:hooks", "qdrant-client>=1.10"),
    Integration("grpc", "grpc", ".data.grpc.blocking:hooks", "grpcio>=1.60", confirmed_by="grpc.aio"),
    Integration("grpc", "grpc", ".data.grpc.awaiting:hooks", "grpcio>=1.60", confirmed_by="grpc.aio"),
)

HOST = (
    Integration("threads", "threading", ".threads:HOOKS"),
    Integration("asyncio", "asyncio", ".job_queues:asyncio_hooks", guards_effects=False),
    Integration("logging", "logging", ".logs:HOOKS", guards_effects=False),
    Integration("exits", "os", ".exits:HOOKS", guards_effects=False),
    Integration("opentelemetry", "opentelemetry.sdk.trace", ".opentelemetry:HOOKS", guards_effects=False),
    Integration("chance", "random", ".chance:hooks", guards_effects=False),
    Integration("chance", "random", ".chance:replay_hooks", when="replay", guards_effects=False),
    Integration("open", "io", ".files:HOOKS", guards_effects=False),
    Integration("sleep", "asyncio", ".sleeps:HOOKS", when="replay", guards_effects=False),
    Integration("anyio", "anyio", ".sleeps:anyio_hooks", when="replay", guards_effects=False),
    Integration("uuid", "uuid", ".uuids:HOOKS", when="replay"),
)

CALLERS = (
    Integration("starlette", "starlette.middleware.errors", ".callers.starlette:HOOKS", guards_effects=False),
    Integration("flask", "flask.app", ".callers.flask:HOOKS", guards_effects=False),
    Integration("django", "django.core.handlers.wsgi", ".callers.django_wsgi:HOOKS", guards_effects=False),
    Integration("django", "django.core.handlers.asgi", ".callers.django_asgi:HOOKS", guards_effects=False),
    Integration("aiohttp.web", "aiohttp.web_app", ".callers.aiohttp:HOOKS", guards_effects=False),
    Integration("mcp.server", "mcp.server", ".callers.mcp:hooks", guards_effects=False),
    Integration("celery", "celery.app.base", ".callers.celery_tasks:HOOKS", guards_effects=False),
    Integration("celery", "celery.app.trace", ".callers.celery_worker:HOOKS", guards_effects=False),
)

GUARDS = (
    Integration("fence", "asyncio", ".effects.fence:step_hooks", when="replay"),
    Integration("files", "os", ".effects.fence:file_hooks_everywhere", when="replay"),
    Integration("socket", "socket", ".effects.sockets:hooks", when="replay"),
    Integration("uvloop", "uvloop", ".effects.uvloop:HOOKS", "uvloop>=0.17", "replay"),
    Integration("imports", "importlib", ".effects.imports:HOOKS", when="replay"),
    Integration("logging.handlers", "logging.handlers", ".effects.log_handlers:HOOKS", when="replay"),
    Integration("sqlalchemy", "sqlalchemy", ".data.sql.sqlalchemy:hooks", "sqlalchemy>=2.0", "replay"),
    Integration("subprocess", "subprocess", ".effects.processes:HOOKS", when="replay"),
    Integration("smtplib", "smtplib", ".effects.mail:HOOKS", when="replay"),
    Integration("http.client", "http.client", ".effects.raw_http:HOOKS", when="replay"),
)

BUILTIN = (*HOST, *FRAMEWORKS, *CLIENTS, *DATA, *CALLERS, *GUARDS)

"""Tells what a statement does. What it does not know to be harmless is a write."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from flightreel.integrations.data.sql.words import words_of


class Access(Enum):
    SERVER = auto()  # a library's question about the server, asked once for each connection or engine
    SETTING = auto()  # changes only its own connection
    TRANSACTION = auto()  # BEGIN, savepoints, ROLLBACK, and settings that last for one transaction
    COMMIT = auto()
    SCHEMA = auto()  # CREATE ... IF NOT EXISTS, which applications do at every start
    READ = auto()
    WRITE = auto()


class Meaning(NamedTuple):
    access: Access
    verb: str
    words: str
    """Of a statement about a transaction: its words, in capitals."""
    calls_function: bool = False
    """It calls a function that may be the database's own, so that only the server can say if it writes."""


may_ask_server = re.compile(
    r"\s*(?:show\b|pragma\s+(?:read_unc|\w+\s*=)"
    r"|select\s+(?:pg_catalog\.)?(?:version\(|current_schema\(|database\(|@@|typname\b|t\.oid\b))",
    re.IGNORECASE,
).match
"""A quick test, for statements outside any run."""

_SERVER = re.compile(
    r"SHOW (TRANSACTION.ISOLATION|STANDARD_CONFORMING_STRINGS|SERVER_VERSION|DEFAULT_TRANSACTION"
    r"|VARIABLES LIKE)"
    r"|PRAGMA READ_UNCOMMITTED$"
    r"|SELECT (PG_CATALOG )?(VERSION|CURRENT_SCHEMA|DATABASE) \(( @@ \w+| =| CONVERT_TZ \( IS NOT NULL)*$"
    r"|SELECT @@ \w+$"
    r"|SELECT (TYPNAME|T OID) (?=.*FROM PG_TYPE )(TO_REGTYPE \(|[^(])*$"
)
_TRANSACTION = re.compile(
    r"(BEGIN(?! NOT ATOMIC)|START TRANSACTION|ROLLBACK|ABORT|SAVEPOINT|RELEASE"
    r"|SET (LOCAL|TRANSACTION|CONSTRAINTS))\b(?! PREPARED)"
)
_COMMIT = re.compile(r"(COMMIT|END)( WORK| TRANSACTION)?$")
_SETTING = re.compile(
    r"(SET|RESET|DISCARD|DEALLOCATE|UNLISTEN|USE|LOAD(?! (DATA|XML))|CLOSE ALL)\b"
    r"(?! (@@ )?(PASSWORD|DEFAULT ROLE|STATEMENT|MASTER|REPLICA|SLAVE|BINARY)\b)"
    r"|SELECT (PG_CATALOG )?(PG_ADVISORY_UNLOCK_ALL \(|SET_CONFIG \(( (?!FROM\b)\w+)*)$"
    r"|PRAGMA (\w+ )?(FOREIGN_KEYS|JOURNAL_MODE|SYNCHRONOUS|BUSY_TIMEOUT|CACHE_SIZE|TEMP_STORE|MMAP_SIZE"
    r"|QUERY_ONLY|READ_UNCOMMITTED|LEGACY_ALTER_TABLE|CASE_SENSITIVE_LIKE|RECURSIVE_TRIGGERS|TRUSTED_SCHEMA"
    r"|DEFER_FOREIGN_KEYS|JOURNAL_SIZE_LIMIT|WAL_AUTOCHECKPOINT|LOCKING_MODE|THREADS|MEMORY_LIMIT|KEY) [=(]"
)
_BEYOND_CONNECTION = re.compile(r"(?!SELECT|PRAGMA).*(\(|\b(GLOBAL|PERSIST|PERSIST_ONLY)\b)")
_QUERY = re.compile(
    r"(SELECT|WITH|VALUES|TABLE|FROM|SUMMARIZE|PIVOT|UNPIVOT)\b|COPY .*\bTO STDOUT\b"
    r"|PRAGMA (?!(\w+ )?_?(OPTIMIZE|\w*CHECKPOINT|INCREMENTAL_VACUUM))\w+( \w+)?$"
    r"|PRAGMA (\w+ )?\w+_(X?INFO|LIST|CHECK) \("
)
_EXPLAIN = re.compile(
    r"(EXPLAIN|DESC(RIBE)?(?= ANALYZE ))( (\(|=|ANALY[SZ]E|VERBOSE|QUERY|PLAN|EXTENDED|COSTS|SETTINGS"
    r"|BUFFERS|WAL|TIMING|SUMMARY|MEMORY|FORMAT|TEXT|JSON|XML|YAML|TREE|TRUE|FALSE|ON|OFF|\d+)(?= ))* "
)
_CATALOG = re.compile(r"(SHOW( CREATE)?|DESCRIBE|DESC)\b")
_CHANGE = re.compile(
    r"\b(INTO|DELETE|CREATE|EXECUTE|(?<!\bFOR )(?<!FOR NO KEY )UPDATE|NEXT VALUE FOR"
    r"|_?(NEXTVAL|SETVAL|PG_NOTIFY|PG_TERMINATE_BACKEND|PG_CANCEL_BACKEND|PG_RELOAD_CONF|DBLINK\w*|LO_UNLINK"
    r"|LO_EXPORT|LO_IMPORT|PG_(TRY_)?ADVISORY_(?!UNLOCK_ALL)\w+|PG_STAT_RESET\w*|PG_\w+_REPLICATION_SLOT"
    r"|PG_LOGICAL_\w+|GET_LOCK|(POSTGRES|MYSQL|SQLITE|ODBC)_EXEC\w*|DBGEN|DSDGEN)(?= \())\b"
    r"|\bUPDATE (\w+ ){1,9}SET\b"
)
_NEXT_STATEMENT = re.compile(r" (INSERT|MERGE|DROP|ALTER|TRUNCATE|EXEC|GRANT|REVOKE|BACKUP|RESTORE|KILL)\b")
"""SQL Server needs no semicolon before one."""
_KNOWN_SYSTEMS = frozenset({"sqlite", "postgresql", "mysql", "duckdb"})
_FUNCTION = re.compile(
    r"\b(?!(SELECT|FROM|WHERE|AND|OR|NOT|IN|ON|AS|BY|JOIN|EXISTS|VALUES|OVER|USING|ANY|ALL|COPY|CAST|COUNT|SUM"
    r"|MIN|MAX|AVG|COALESCE|LOWER|UPPER|ROUND|NOW|LAST_INSERT_ID) )\w+ \("
)
_IDEMPOTENT = re.compile(
    r"CREATE (UNIQUE |VIRTUAL |UNLOGGED )?(TABLE|INDEX|SCHEMA|EXTENSION|VIEW|SEQUENCE) "
    r"(CONCURRENTLY )?IF NOT EXISTS\b"
)
_FILLED = re.compile(r" SELECT | AS (\( )*(VALUES|TABLE|FROM|EXECUTE|PIVOT|UNPIVOT)\b")
_LONGEST_CACHED = 10_000


def classify(sql: str, system: str) -> Meaning:
    """The most that any of its statements does."""
    return (_cached if len(sql) <= _LONGEST_CACHED else _classify)(sql, system)


def _classify(sql: str, system: str) -> Meaning:
    words = words_of(sql, system)
    statements = list(filter(None, (each.lstrip("( ").strip() for each in words.split(";"))))
    found = [(_access(statement, system), statement.partition(" ")[0]) for statement in statements]
    access, verb = max(found, key=lambda each: each[0].value, default=(Access.SETTING, ""))
    kinds = {each for each, _ in found}
    # A COMMIT among other statements would end the transaction that keeps a read from writing.
    escapes = len(found) > 1 and kinds & {Access.TRANSACTION, Access.COMMIT}
    if (escapes and access is not Access.SCHEMA) or {Access.SCHEMA, Access.READ} <= kinds:
        access = Access.WRITE
    # Allowing `sql INSERT` must not let a DELETE through behind it.
    verb = "+".join(dict.fromkeys(verb for each, verb in found if each is Access.WRITE)) or verb
    kept = statements[0] if access is Access.TRANSACTION else ""
    return Meaning(access, verb, kept, access is Access.READ and bool(_FUNCTION.search(words)))


_cached = lru_cache(maxsize=2048)(_classify)


def _access(statement: str, system: str) -> Access:
    if explaining := _EXPLAIN.match(statement):
        explained = statement[explaining.end() :]
        runs_it = "ANALY" in statement
        harmless = (_QUERY.match(explained) or not runs_it) and not _changes(explained, system)
        return Access.READ if harmless else Access.WRITE
    if _IDEMPOTENT.match(statement):
        fills = _FILLED.search(statement) and not statement.startswith("CREATE VIEW")
        return Access.WRITE if fills else Access.SCHEMA
    catalog = _CATALOG.match(statement)
    if _changes(statement[catalog.end() :] if catalog else statement, system):
        return Access.WRITE
    if _COMMIT.match(statement):
        return Access.COMMIT
    for pattern, access in ((_TRANSACTION, Access.TRANSACTION), (_SETTING, Access.SETTING)):
        if pattern.match(statement):
            return Access.WRITE if _BEYOND_CONNECTION.match(statement) else access
    if _SERVER.match(statement):
        return Access.SERVER
    return Access.READ if catalog or _QUERY.match(statement) else Access.WRITE


def _changes(statement: str, system: str) -> bool:
    return bool(
        _CHANGE.search(statement) or (system not in _KNOWN_SYSTEMS and _NEXT_STATEMENT.search(statement))
    )


def returning(sql: str) -> list[str]:
    """The names of the columns that a write gives back."""
    clause = re.search(r"\bRETURNING\s((?:(?!\bRETURNING\b)[^'])*)$", sql, re.IGNORECASE | re.DOTALL)
    items = re.sub(r"\([^)]*\)", "", clause[1]).split(",") if clause else []
    return [(re.findall(r"\w+", item) or ["column"])[-1] for item in items]


def rows_inserted(sql: str) -> int:
    """How many rows its VALUES list has, or 1."""
    listed = re.search(r"\bVALUES\s*\(.*", re.sub(r"'[^']*'", "", sql), re.IGNORECASE | re.DOTALL)
    return 1 + len(re.findall(r"\)\s*,\s*\(", listed[0])) if listed else 1

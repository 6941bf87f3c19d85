"""Which Redis commands only read, and which of their arguments and results are named as secrets."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from flightreel import values

_READS = frozenset(
    re.findall(
        r"\S+",
        """
    BITCOUNT BITFIELD_RO BITPOS DBSIZE DUMP ECHO EVALSHA_RO EVAL_RO EXISTS EXPIRETIME FCALL_RO GEODIST
    GEOHASH GEOPOS GEORADIUSBYMEMBER_RO GEORADIUS_RO GEOSEARCH GET GETBIT GETRANGE HEXISTS HEXPIRETIME HGET
    HGETALL HKEYS HLEN HMGET HPEXPIRETIME HPTTL HRANDFIELD HSCAN HSTRLEN HTTL HVALS INFO KEYS LASTSAVE LCS
    LINDEX LLEN LOLWUT LPOS LRANGE MGET OBJECT PEXPIRETIME PFCOUNT PING PTTL PUBSUB RANDOMKEY ROLE SCAN SCARD
    SDIFF SINTER SINTERCARD SISMEMBER SMEMBERS SMISMEMBER SORT_RO SRANDMEMBER SSCAN STRLEN SUBSTR SUNION TIME
    TTL TYPE UNWATCH WATCH XINFO XLEN XPENDING XRANGE XREAD XREVRANGE ZCARD ZCOUNT ZDIFF ZINTER ZINTERCARD
    ZLEXCOUNT ZMSCORE ZRANDMEMBER ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANGEBYLEX
    ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE ZUNION COMMAND
    CLIENT:ID CLIENT:GETNAME CLIENT:INFO CLIENT:LIST CLIENT:SETINFO CLIENT:SETNAME CLUSTER:SLOTS CONFIG:GET
    MEMORY:USAGE MODULE:LIST SCRIPT:EXISTS SCRIPT:LOAD SENTINEL:MASTERS SENTINEL:SLAVES
    FT.AGGREGATE FT.CURSOR FT.EXPLAIN FT.HYBRID FT.INFO FT.PROFILE FT.SEARCH FT.SPELLCHECK FT.SUGGET
    FT.TAGVALS FT._LIST JSON.ARRINDEX JSON.ARRLEN JSON.GET JSON.MGET JSON.OBJKEYS JSON.OBJLEN JSON.STRLEN
    JSON.TYPE BF.EXISTS BF.MEXISTS CF.EXISTS TS.GET TS.INFO TS.MGET TS.MRANGE TS.MREVRANGE TS.RANGE
    TS.REVRANGE VCARD VDIM VEMB VGETATTR VINFO VSIM
    """,
    )
)
_READS_UNLESS_STORED = frozenset({"SORT", "GEORADIUS", "GEORADIUSBYMEMBER"})
_VALUE_AT = {"SET": 1, "SETNX": 1, "GETSET": 1, "APPEND": 1, "SETEX": 2, "PSETEX": 2, "JSON.SET": 2}
_MEMBERS_FROM = {
    **dict.fromkeys(("SADD", "SREM", "SISMEMBER", "SMISMEMBER", "LPUSH", "RPUSH", "LPUSHX", "RPUSHX"), 1),
    **dict.fromkeys(("LPOS", "ZREM", "ZSCORE", "ZMSCORE", "ZRANK", "ZREVRANK"), 1),
    **dict.fromkeys(("LSET", "LREM", "LINSERT", "SMOVE", "SETRANGE", "ZINCRBY"), 2),
}
_PAIRS_FROM = {"MSET": 0, "MSETNX": 0, "HSET": 1, "HSETNX": 1, "HMSET": 1, "CONFIG SET": 0}
_LOGINS = frozenset({"AUTH", "HELLO", "ACL SETUSER", "MIGRATE"})
_GIVES_VALUE = frozenset(
    {"GET", "GETDEL", "GETEX", "GETSET", "HGETALL", "HVALS", "SMEMBERS", "SPOP", "SRANDMEMBER"}
    | {"LRANGE", "LINDEX", "LPOP", "RPOP", "LMOVE", "BLMOVE", "RPOPLPUSH", "BRPOPLPUSH", "BLPOP", "BRPOP"}
    | {"GETRANGE", "SUBSTR", "DUMP", "HSCAN", "SSCAN", "ZSCAN", "SORT", "SINTER", "SUNION", "SDIFF"}
    | {"ZRANGE", "ZREVRANGE", "ZRANGEBYSCORE", "ZREVRANGEBYSCORE", "ZPOPMIN", "ZPOPMAX", "ZRANDMEMBER"}
)
_GIVES_FIELD = frozenset({"HGET", "JSON.GET"})
_GIVES_FIELDS = frozenset({"HMGET", "HGETEX", "HGETDEL"})
_SERVER_PASSWORDS = frozenset({"requirepass", "masterauth"})
_WORDS = re.compile(r"(?<![^:/.])[A-Za-z][A-Za-z_-]{1,40}(?![^:/.])").findall


def text_of(word: Any) -> str:
    return word.decode(errors="replace") if isinstance(word, bytes) else str(word)


def is_read(command: str, arguments: Sequence[Any]) -> bool:
    if command in _READS:
        return True
    if command in _READS_UNLESS_STORED:
        return not any(text_of(each).upper().startswith("STORE") for each in arguments[1:])
    first, second, *_ = *command.split(), *map(text_of, arguments[:1]), "", ""
    return first in _READS or f"{first}:{second.upper()}" in _READS


def shown(command: str, arguments: Sequence[Any]) -> list[Any]:
    """A value whose key or field is named as a secret becomes `{name: value}`, and is masked as that."""
    listed = list(arguments)
    if command in _LOGINS:
        return [{"password": each} for each in listed]
    places: Sequence[tuple[int, int]] = ()
    if command in _VALUE_AT:
        places = [(int(command == "JSON.SET"), _VALUE_AT[command])]
    elif command in _MEMBERS_FROM:
        places = [(0, at) for at in range(_MEMBERS_FROM[command], len(listed))]
    elif command in _PAIRS_FROM:
        places = [(at, at + 1) for at in range(_PAIRS_FROM[command], len(listed), 2)]
    elif command in ("XADD", "HSETEX"):
        places = [(at - 1, at) for at in range(len(listed) - 1, 2, -2)]
    elif command == "ZADD":
        places = [(0, at) for at in range(len(listed) - 1, 1, -2)]
    whole = listed[:1] if command.startswith(("H", "JSON.")) else []
    for key, value in places:
        if value < len(listed) and (name := _secret_name(listed[key], *whole)):
            listed[value] = {name: listed[value]}
    return listed


def given(listed: Sequence[Any]) -> list[Any]:
    return [next(iter(each.values())) if isinstance(each, dict) and each else each for each in listed]


def masked_result(command: str, arguments: Sequence[Any], result: Any) -> Any:
    if (command in _GIVES_VALUE or (command == "SET" and type(result) is not bool)) and arguments:
        return _under(_secret_name(arguments[0]), result)
    if command in _GIVES_FIELD and arguments:
        return _under(_secret_name(arguments[-1], arguments[0]), result)
    if command == "CONFIG GET" and type(result) is dict:
        return {name: _under(_secret_name(name), each) for name, each in result.items()}
    if (
        (command == "MGET" or command in _GIVES_FIELDS)
        and type(result) is list
        and len(result) <= len(arguments)
    ):
        keys, whole = arguments[len(arguments) - len(result) :], arguments[: command != "MGET"]
        return [_under(_secret_name(key, *whole), each) for key, each in zip(keys, result, strict=True)]
    return result


def _under(name: str, value: Any) -> Any:
    if not name:
        return value
    if type(value) is list:
        return [_under(name, each) for each in value]
    if type(value) is tuple:  # with a cursor or a score
        return tuple(each if isinstance(each, int | float) else _under(name, each) for each in value)
    if type(value) is dict:
        return {field: _under(name, each) for field, each in value.items()}
    return values.Encoded(values.encode({name: value})[name])


def _secret_name(*keys: Any) -> str:
    """Of `user:7:api_key` or `otp:7`, the part that says so. A field comes before the key that holds it."""
    words = (word for key in keys for word in _words(text_of(key)[:200]))
    return next((word for word in words if not values.is_ordinary_key(word)), "")


@lru_cache(maxsize=1024)
def _words(key: str) -> tuple[str, ...]:
    return ("password",) if key in _SERVER_PASSWORDS else tuple(reversed(_WORDS(key)))

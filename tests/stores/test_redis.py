import pytest
import redis
import redis.asyncio

from flightreel.core import settings
from flightreel.integrations.data.stores.redis_commands import is_read
from tests.calls.harness import Person, record
from tests.stores.differential import compare, node_of

BOTH = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


@pytest.fixture
def store(redis_server):
    with redis.Redis("127.0.0.1", redis_server.port) as client:
        client.flushall()
        yield client


def client_of(port, is_async, **options):
    return (redis.asyncio if is_async else redis).Redis(host="127.0.0.1", port=port, retry=None, **options)


@BOTH
@pytest.mark.parametrize("options", [{}, {"decode_responses": True, "protocol": 2}], ids=["bytes", "text"])
def test_a_served_program_sees_what_a_live_one_does(store, redis_server, dead_port, is_async, options):
    def program(port, see):
        client = client_of(port, is_async, **options)
        see((yield client.ping()))
        see((yield client.get("stock")))
        see((yield client.set("stock", 3, ex=600)))
        see((yield client.incrbyfloat("stock", 0.5)))
        see((yield client.get("stock")))
        see((yield client.hset("item", mapping={"name": "thé", "price": 2})))
        see((yield client.hgetall("item")))
        see((yield client.sadd("tags", "hot", "new")))
        see((yield client.smembers("tags")))
        see((yield client.zadd("best", {"tea": 1.5, "jam": 2})))
        see((yield client.zrange("best", 0, -1, withscores=True)))
        see((yield client.xadd("log", {"what": "sold"}, id="1-1")))
        see((yield client.xrange("log")))
        see((yield client.scan(match="st*")))
        see((yield client.register_script("return redis.call('incr', KEYS[1])")(keys=["runs"])))
        lock = client.lock("busy", timeout=60)
        see((yield lock.acquire()))
        see((yield lock.release()))
        try:
            yield client.lpush("stock", 1)
        except redis.ResponseError as error:
            see(error)
        pipe = client.pipeline(transaction=False)
        see((yield pipe.get("stock").lpush("stock", 1).execute(raise_on_error=False)))
        see(len(pipe))
        pipe = client.pipeline()
        see((yield pipe.watch("runs")))
        see((yield pipe.get("runs")))
        pipe.multi()
        see((yield pipe.incr("runs").mget("runs", "none").execute()))
        see(pipe.watching)
        yield client.aclose() if is_async else client.close()

    def reset():
        store.flushall()
        store.script_flush()

    original = compare(program, redis_server.port, dead_port, reset, is_async=is_async)

    assert original.one("redis MULTI").state.input == {
        "commands": [["INCRBY", "runs", 1], ["MGET", "runs", "none"]]
    }
    assert store.get("runs") == b"2"


def test_bytes_that_are_no_text_come_back(store):
    original = record(lambda _: store.set("image", b"\xff\x00") and store.get("image"))
    store.flushall()

    assert original.replay().got == b"\xff\x00" and not store.exists("image")


@BOTH
def test_a_changed_read_is_live_and_a_changed_write_is_held(store, redis_server, is_async):
    def node(key, amount):
        def program():
            client = client_of(redis_server.port, is_async)
            found = (yield client.get(key)), (yield client.pipeline().incrby("paid", amount).execute())
            yield client.aclose() if is_async else client.close()
            return found

        return node_of(program, is_async)

    store.mset({"a": 1, "b": 2})
    original = record(node("a", 80))
    reading = original.replay(code=node("b", 80))
    held = original.replay(code=node("a", 90))
    answered = original.replay(code=node("a", 90), person=Person(("answer", [7])))

    assert reading.got == (b"2", [80]) and [each.name for each in reading.caveats("live_read")] == [
        "redis GET"
    ]
    assert held.outcome.status == "paused" and answered.got == (b"1", [7]) and store.get("paid") == b"80"
    edit = Person(("continue", {"commands": [["INCRBY", "paid", 5]]}))
    assert original.replay(code=node("a", 90), person=edit).got == (b"1", [85])


def test_a_served_watch_guards_an_approved_transaction(store):
    def node(amount):
        def work(_):
            with store.pipeline() as pipe:
                pipe.watch("paid")
                pipe.multi()
                return pipe.incrby("paid", amount).execute()

        return work

    original = record(node(1))
    store.config_resetstat()

    assert original.replay(code=node(2), allow=["redis"]).got == [3]
    assert store.info("commandstats")["cmdstat_watch"]["calls"] == 1


def test_decoding_the_responses_is_a_change(store, redis_server):
    store.set("name", "tea")
    original = record(lambda _: store.get("name"))

    with client_of(redis_server.port, False, decode_responses=True) as text:
        assert original.replay(code=lambda _: text.get("name")).got == "tea"


def test_values_are_masked_by_their_keys_and_fields(store):
    store.mset({"user:7:password": "tiger-lily-88", "otp:7": "482913"})

    def work(_):
        store.hset("user:8", mapping={"name": "Ann", "password": "rose-hip-77"})
        store.setex("otp:8", 60, 771234)
        store.get("user:7:password")
        store.pipeline().mget("otp:7", "none").hgetall("user:8").execute()

    original = record(work)

    recorded = "".join(step.model_dump_json() for step in original.of_kind("data"))
    assert "Ann" in recorded
    assert not [
        secret for secret in ("tiger-lily", "rose-hip", '482913"', ",771234", ":771234") if secret in recorded
    ]
    assert original.replay(offline=True).outcome.status == "ok"


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (
            lambda r: r.rpush("user:7:passwords", "a", "tiger-lily-88"),
            lambda r: r.lrange("user:7:passwords", 0, -1),
        ),
        (lambda r: r.sadd("api_keys", "tiger-lily-88"), lambda r: r.smembers("api_keys")),
        (lambda r: r.hset("passwords", "ann", "tiger-lily-88"), lambda r: r.hgetall("passwords")),
        (lambda r: r.hset("passwords", "ann", "tiger-lily-88"), lambda r: r.hmget("passwords", "ann", "bo")),
        (lambda r: r.hset("passwords", "ann", "tiger-lily-88"), lambda r: r.hscan("passwords")),
        (lambda r: r.sadd("api_keys", "tiger-lily-88"), lambda r: list(r.sscan_iter("api_keys"))),
        (lambda r: r.rpush("api_keys", *["tiger-lily-88"] * 2), lambda r: r.blpop("api_keys")),
        (
            lambda r: r.zadd("api_keys", {"tiger-lily-88": 1}, nx=True),
            lambda r: r.zrange("api_keys", 0, -1, withscores=True),
        ),
        (lambda r: r.set("password", "tiger-lily-88"), lambda r: [r.set("password", "other", get=True)]),
        (lambda r: r.config_set("masterauth", "tiger-lily-88"), lambda r: r.config_get("masterauth")),
    ],
)
def test_the_members_of_a_collection_are_masked_by_its_key(store, write, read):
    written, got = record(lambda _: write(store)), record(lambda _: len(read(store)))

    for original in (written, got):
        [step] = original.of_kind("data")
        assert "masked" in step.model_dump_json() and "tiger-lily" not in step.model_dump_json()
    assert got.replay(offline=True).got == len(read(store))


def test_without_rows_reads_are_live_and_writes_are_served(store, monkeypatch):
    monkeypatch.setattr(settings, "_current", settings.Settings(record_rows=False))
    store.set("name", "tea")
    original = record(lambda _: [store.incr("sold"), len(store.get("name"))])
    store.set("name", "coffee")

    assert "tea" not in str(original.one("redis GET").state.output)
    assert original.replay().got == [1, 6] and store.get("sold") == b"1"


def test_the_server_agrees_on_which_commands_only_read(store):
    flags = {name.upper(): set(map(str, about["flags"])) for name, about in store.command().items()}
    writes = [name for name, given in flags.items() if "write" in given]
    reads = [name for name, given in flags.items() if "readonly" in given]

    assert len(writes) > 90 and [name for name in writes if is_read(name, ["key", "STORE", "other"])] == []
    assert [name for name in reads if not is_read(name, ["key"])] == ["TOUCH"]


def test_an_allowed_script_is_loaded_where_the_server_lacks_it(store):
    def node(amount):
        return lambda _: store.register_script("return redis.call('incrby', 'sum', ARGV[1])")(args=[amount])

    store.script_flush()
    original = record(node(1))
    store.script_flush()

    assert original.replay(code=node(2), allow=["redis"]).got == 3


def test_a_checkpointers_own_commands_are_not_steps(store):
    saver = {"__name__": "langgraph.checkpoint.redis"}
    exec("def put(store): store.set('checkpoint', 1)", saver)

    original = record(lambda _: [saver["put"](store), store.get("checkpoint")])

    assert [step.name for step in original.of_kind("data")] == ["redis GET"]


def test_a_result_past_the_limit_is_cut_and_read_live(store):
    store.rpush("words", *range(10_001))
    original = record(lambda _: len(store.lrange("words", 0, -1)))
    store.rpush("words", "one more")

    assert (
        original.got == 10_001
        and "Cut after 10,000" in original.one("redis LRANGE").state.output["rows_missing"]
    )
    assert original.replay().got == 10_002

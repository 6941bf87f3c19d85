import asyncio
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

from flightreel.recording import clock
from tests.calls.harness import Person, record
from tests.stores.differential import compare

CODECS = {"request_serializer": Field.SerializeToString, "response_deserializer": Field.FromString}
heard = []


def get(request, context):
    heard.append(request.name)
    context.set_trailing_metadata([("served-by", "one"), ("trace-bin", b"\xff")])
    if request.name == "missing":
        context.abort(grpc.StatusCode.NOT_FOUND, "No such field")
    return Field(name=request.name.upper(), number=7, type=Field.TYPE_BOOL)


def listing(request, context):
    yield from (Field(number=number) for number in range(3))
    if request.name == "broken":
        context.abort(grpc.StatusCode.DATA_LOSS, "It broke off")


@pytest.fixture(scope="module")
def port():
    codecs = Field.FromString, Field.SerializeToString
    handlers = {
        "Get": grpc.unary_unary_rpc_method_handler(get, *codecs),
        "Add": grpc.unary_unary_rpc_method_handler(get, *codecs),
        "List": grpc.unary_stream_rpc_method_handler(listing, *codecs),
        "Sum": grpc.stream_unary_rpc_method_handler(
            lambda sent, _: Field(number=sum(each.number for each in sent)), *codecs
        ),
        "Echo": grpc.stream_stream_rpc_method_handler(lambda sent, _: iter(sent), *codecs),
    }
    server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("Fields", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield port
    server.stop(None).wait()


def stubs(channel):
    return (
        channel.unary_unary("/Fields/Get", **CODECS),
        channel.unary_stream("/Fields/List", **CODECS),
        channel.stream_unary("/Fields/Sum", **CODECS),
        channel.stream_stream("/Fields/Echo", **CODECS),
    )


def numbers(*given):
    return (Field(number=number) for number in given)


def test_a_served_program_sees_what_a_live_one_does(port, dead_port):
    def program(port, see):
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
            grpc.channel_ready_future(channel).result(30)
            one, many, total, echo = stubs(channel)
            see(one(Field(name="a"), timeout=30))
            response, call = one.with_call(request=Field(name="b"))
            see((response, call.code(), [(each.key, each.value) for each in call.trailing_metadata()]))
            see(one.future(Field(name="c")).result())
            see(one.future(Field(name="missing")).exception().code())
            try:
                one(Field(name="missing"))
            except grpc.RpcError as error:
                see((error.code(), error.details(), isinstance(error, grpc.Call)))
            see(list(many(Field())))
            try:
                for each in many(Field(name="broken")):
                    see(each)
            except grpc.RpcError as error:
                see(error.code())
            see(next(many(Field(name="only the first"))))
            see(total(numbers(1, 2)))
            see(list(echo(numbers(3, 4))))
        yield

    original = compare(program, port, dead_port, heard.clear)

    assert original.step("grpc Fields/Get").state.input == {"method": "Fields/Get", "message": {"name": "a"}}


def test_a_served_async_program_sees_what_a_live_one_does(port, dead_port):
    async def asking(port, see):
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            await channel.channel_ready()
            one, many, total, echo = stubs(channel)
            call = one(Field(name="a"), timeout=30)
            see((await call, await call.code(), list(await call.trailing_metadata())))
            see(isinstance(call, grpc.aio.UnaryUnaryCall))
            see(await asyncio.gather(one(Field(name="b")), one(Field(name="c"))))
            try:
                await one(Field(name="missing"))
            except grpc.aio.AioRpcError as error:
                see((error.code(), error.details()))
            try:
                async for each in many(Field(name="broken")):
                    see(each)
            except grpc.aio.AioRpcError as error:
                see(error.code())
            see(await total(numbers(1, 2)))
            chat = echo()
            for message in numbers(3, 4):
                await chat.write(message)
                see(await chat.read())
            await chat.done_writing()
            see(await chat.read() is grpc.aio.EOF)

    def program(port, see):
        yield asking(port, see)

    compare(program, port, dead_port, heard.clear, is_async=True)


def calling(port, method, name, is_async=False):
    def work(_):
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
            return channel.unary_unary(f"/Fields/{method}", **CODECS)(Field(name=name), timeout=30).name

    async def awork(_):
        async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
            return (
                await channel.unary_unary(f"/Fields/{method}", **CODECS)(Field(name=name), timeout=30)
            ).name

    return awork if is_async else work


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_a_changed_read_is_live_with_a_real_deadline_and_any_other_call_is_held(port, is_async, monkeypatch):
    with monkeypatch.context() as patched:
        yesterday = clock.now_ns() - 86_400 * 10**9
        patched.setattr(clock, "now_ns", lambda: yesterday)
        original = record(calling(port, "Get", "a", is_async))
    heard.clear()

    read = original.replay(code=calling(port, "Get", "b", is_async))
    adding = calling(port, "Add", "c", is_async)

    assert read.got == "B" and read.caveats("live_read")
    assert original.replay(code=adding).outcome.status == "paused"
    assert original.replay(code=adding, person=Person(("answer", {"name": "said"}))).got == "said"
    edit = Person(("continue", {"method": "Fields/Add", "message": {"name": "d"}}))
    assert original.replay(code=adding, person=edit).got == "D"
    assert original.replay("grpc Fields/Get", scope="node").output["rows"][0]["name"] == "A"
    assert heard == ["b", "d", "a"]


def test_a_changed_client_stream_is_not_served(port):
    def total(*given):
        def work(_):
            with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
                return stubs(channel)[2](numbers(*given)).number

        return work

    original = record(total(1, 2))

    for changed in ((1, 3), (1,), (1, 2, 3)):
        assert original.replay(code=total(*changed)).outcome.status == "paused"
    assert original.replay(code=total(1, 3), allow=["grpc Fields/Sum"]).got == 4


def test_a_response_with_a_field_that_the_client_does_not_know_is_still_masked_by_name(port):
    schema = descriptor_pb2.FileDescriptorProto(name="older.proto")
    schema.message_type.add(name="Older").field.add(name="password", number=1, type=Field.TYPE_STRING)
    older = message_factory.GetMessages([schema])["Older"]

    def work(_):
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
            ask = channel.unary_unary("/Fields/Get", Field.SerializeToString, older.FromString)
            return Field.FromString(ask(Field(name="tiger-lily-88")).SerializeToString()).number

    original = record(work)

    assert "TIGER" not in original.one("grpc Fields/Get").model_dump_json()
    assert original.got == original.replay(offline=True).got == 7

"""A client of the newest mcp, against a real server in this process. tests/third_party has the transports."""

from mcp import Client
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

from tests.calls.harness import Person, record
from tests.calls.toolbox import done


def shop(name="shop"):
    server = MCPServer(name)

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def price(item: str) -> int:
        done.append(f"price {item}")
        return len(item)

    @server.tool()
    def buy(item: str) -> str:
        done.append(f"buy {item}")
        return f"bought {item} at {name}"

    @server.resource("shop://notice")
    def notice() -> str:
        done.append("notice")
        return f"notice {len(done)}"

    return server


async def errand(item):
    async with Client(shop()) as client:
        await client.list_tools()
        notice = await client.read_resource("shop://notice")
        price = await client.call_tool("price", {"item": item})
        receipt = await client.call_tool("buy", {"item": item})
        return [notice.contents[0].text, price.structured_content["result"], receipt.content[0].text]


def test_listings_resources_and_tool_calls_are_served():
    run = record(errand, "tea")
    done.clear()
    replay = run.replay()
    assert (replay.got, done) == (["notice 1", 3, "bought tea at shop"], [])
    assert [call.name for call in replay.calls] == ["mcp tools/list", "mcp resources/read", "price", "buy"]


def test_a_changed_read_is_live_and_a_changed_purchase_waits_for_a_person():
    run = record(errand, "tea")
    done.clear()
    person = Person(("continue", {"item": "milk"}))
    replay = run.replay(input={"given": "coffee"}, person=person)
    assert [(question.name, question.value) for question in person.questions] == [("buy", {"item": "coffee"})]
    assert (replay.got[1:], done) == ([6, "bought milk at shop"], ["price coffee", "buy milk"])


def test_a_stub_is_the_tools_return_value():
    run = record(errand, "tea")
    done.clear()
    assert (run.replay(stubs={"price": 9, "buy": "nothing"}).got[1:], done) == ([9, "nothing"], [])


def test_two_servers_do_not_get_each_others_results():
    async def buy_at(name):
        async with Client(shop(name)) as client:
            return (await client.call_tool("buy", {"item": "tea"})).content[0].text

    async def round_trip(names):
        return [await buy_at(name) for name in names]

    replay = record(round_trip, ["north", "south"]).replay(input={"given": ["south", "north"]})
    assert replay.got == ["bought tea at south", "bought tea at north"]

import re
import time

from flightreel.client import Client
from flightreel.mcp_server.tools import build_server
from flightreel_collector.collector import Collector
from flightreel_collector.settings import Settings
from tests.exports.test_mcp import talk
from tests.feedback.world import run, score, usage
from tests.support.processes import Server


def test_an_agent_reads_the_open_failures_and_the_costs(tmp_path):
    url = f"sqlite:///{tmp_path}/flightreel.db"
    with Collector(Settings(db=url)) as collector:
        failed = run(collector, error=KeyError("id"), call=usage("ours"), ago=7200)
        disliked = run(collector, "billing", call=usage("ours", 3000), user="kim")
        score(collector, disliked, "helpful", False)
    hour_ago = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time() - 3600))

    async def conversation(_, call):
        listed = await call("list_failures")
        assert "KeyError" in listed and failed[:8] in listed and disliked[:8] in listed
        assert "KeyError" not in (lately := await call("list_failures", since=f"{hour_ago}Z"))
        assert "helpful" in lately
        assert await call("list_failures", graph="other") == "No failure is open."

        assert await call("read_costs") == "Total: $4.0000, 2 calls\nours: $4.0000, 2 calls"
        assert "\nbilling: $3.00" in await call("read_costs", by="graph")
        assert "\nkim: $3.00" in await call("read_costs", by="user")
        assert (await call("read_costs", graph="support")).startswith("Total: $1.00")
        assert (await call("read_costs", since=f"{hour_ago}Z")).startswith("Total: $3.00")

        with Collector(Settings(db=url)) as collector:
            for number in range(30):
                run(collector, call=usage("ours"), user=f"guest-{number}")
        total, *rows = (await call("read_costs", by="user")).splitlines()
        assert total.startswith("Total: $34.00") and " more: " in rows[-1]
        assert sum(float(re.search(r"\$([\d.]+)", row)[1]) for row in rows) == 34

    with Server(url) as server:
        client = Client(server.url)
        client.request("PUT", "/prices", {"model": "ours", "input": 1000, "output": 0})
        talk(build_server(client, None), conversation)

"""Large values are recorded whole and travel once."""

import base64
import random

IMAGE = base64.b64encode(random.Random(0).randbytes(3_750_000)).decode()
TWENTY_TURNS = """
    import base64, random
    flightreel.init()
    image = base64.b64encode(random.Random(0).randbytes(3_750_000)).decode()
    messages = [{"role": "user", "content": [{"type": "image", "data": image}]}]
    with step("chat", {"messages": messages}, "graph"):
        print(flightreel.run_id())
        for turn in range(20):
            messages = [*messages, {"role": "assistant", "content": f"turn {turn}"}]
            with step("turn", {"messages": messages}):
                pass
        with step("describe", {"picture": {"url": image}}, "tool"):
            pass
"""


def test_an_image_kept_for_twenty_turns_is_spooled_and_sent_about_once(app):
    app.run(TWENTY_TURNS)
    assert app.waiting()[0].stat().st_size < 2.1 * len(IMAGE)
    with app.sink() as sink:
        app.run("flightreel.init(); assert flightreel.flush(60)")
    assert len(IMAGE) < len(sink.received) < 1.1 * len(IMAGE)


def test_an_image_kept_for_twenty_turns_is_read_back_whole(app, server):
    run_id = app.run(TWENTY_TURNS + "    assert flightreel.flush(60)", **server.env).stdout.strip()
    last_turn = server.get(f"/runs/{run_id}/steps")["items"][-2]
    messages = server.get(f"/runs/{run_id}/steps/{last_turn['id']}")["state"]["input"]["messages"]
    assert (len(messages), messages[0]["content"][0]["data"] == IMAGE) == (21, True)


def test_a_long_history_travels_once(app, sink):
    app.run("""
        flightreel.init()
        state = {"messages": [{"content": f"message {number} " * 30} for number in range(1000)]}
        with step("chat", state, "graph"):
            for _ in range(10):
                with step("turn", state):
                    pass
        flightreel.flush(60)
    """)
    assert sink.received.count(b"message 999") == 30
    assert {len(step.state.input["messages"]) for step in sink.runs()[0]} == {1000}


def test_a_value_past_the_limit_is_cut_and_its_neighbours_are_unharmed(app, sink):
    app.run("flightreel.init(); run(input={'huge': 'x' * 40_000_000, 'small': [1]}); flightreel.flush(60)")
    state = sink.runs()[0][1].state.input
    assert (state["huge"]["$type"], state["small"]) == ("cut", [1])


def test_a_run_of_ten_thousand_steps_two_thousand_deep_arrives_whole(app, sink):
    app.run("""
        flightreel.init()
        chain = [start_step("graph", "root", None)]
        for depth in range(2000):
            chain.append(start_step("node", "level", depth, parent=chain[-1]))
            for _ in range(4):
                start_step("tool", "leaf", None, parent=chain[-1]).finish(None)
        while chain:
            chain.pop().finish(None)
        assert flightreel.flush(60)
    """)
    assert [step.status for step in sink.runs()[0]] == ["ok"] * 10_001

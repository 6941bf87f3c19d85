import shutil
from pathlib import Path

from playwright.sync_api import expect

from tests.support.processes import Runner, python
from tests.web_replay.desk import assert_usable, press


def current(page):
    return page.locator(".code-line.current code").first


def test_from_a_failure_to_its_line_and_around_it_with_the_keyboard(billing, page):
    page.goto(f"{billing.server.url}/runs/{billing.failed}")
    expect(page.locator(".traceback")).to_contain_text("rate = RATES[currency]")
    press(page, "Replay to the line that raised, with its variables")
    expect(current(page)).to_contain_text("rate = RATES[currency]")
    expect(page.locator("#now")).to_contain_text("KeyError('GBP')")
    expect(page.locator("#variables")).to_contain_text("{'EUR': 1.0, 'USD': 0.92}")
    expect(page.locator(".not-run code")).to_contain_text(["continue", "if invoice.total > 1000:"])
    assert "tr0ub4dor" not in page.content()
    assert_usable(page)

    def after(key, source, turn=None):
        page.keyboard.press(key)
        expect(current(page)).to_contain_text(source)
        if turn:
            expect(page.locator("#turn")).to_have_value(turn)

    after("o", "amount = in_euros(", "3")
    after("[", "amount = in_euros(", "2")
    expect(page.locator("#now .line.added")).to_have_text("+18.4")
    after("i", "rate = RATES")
    after("ArrowDown", "return round(")
    after("j", "invoice.rows.append(", "2")
    expect(page.locator("#now")).to_contain_text("</script><img src=x onerror='throw 1'>茶")
    after("k", "amount = in_euros(", "2")

    page.get_by_role("button", name="Unfold invoice", exact=True).press("Enter")
    page.get_by_role("button", name="total", exact=True).press("Enter")
    expect(page.locator("#history-list button")).to_contain_text(["0.0", "17.0", "35.4"])
    assert_usable(page)
    page.locator("#history-list button").last.press("Enter")
    expect(current(page)).to_contain_text("invoice.total += amount")
    expect(page.locator("#history-list button").last).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#history")).to_be_hidden()
    page.wait_for_url("**/lines?at=" + str(int(page.locator("#position").input_value()) - 1))
    page.reload()
    expect(current(page)).to_contain_text("invoice.total += amount")
    after("e", "rate = RATES")


def test_a_call_leads_to_its_step_and_a_tool_can_be_stepped_through(billing, page):
    steps = {
        step["name"]: step["id"] for step in billing.server.get(f"/runs/{billing.priced}/steps")["items"]
    }
    page.goto(f"{billing.server.url}/runs/{billing.priced}/steps/{steps['price']}?tab=logs")
    expect(page.locator(".logs")).to_contain_text("Pricing 2 items")
    press(page, "Step through")
    page.locator(".code-line", has_text="discount.invoke").locator(".gutter").click()
    page.locator("#now").get_by_role("link", name="discount").click()
    expect(page.locator(".pane-header h2")).to_have_text("discount")
    press(page, "Step through")
    expect(current(page)).to_contain_text("years = len(customer)")
    expect(page.locator(".not-run code")).to_contain_text(["return 0.2"])


def test_a_print_that_is_added_shows_after_replaying_again(billing, page):
    asked = {"run_id": billing.priced, "step_id": "price", "lines": True}
    page.goto(f"{billing.server.url}/replays/{billing.server.post('/replays', asked)['id']}/lines")
    expect(page.locator("#output")).to_contain_text("added mug")
    original = billing.source.read_text()
    billing.source.write_text(original.replace('print("added"', 'print("now at", invoice.total'))
    try:
        page.keyboard.press("r")
        page.locator("#output").get_by_role("button", name="now at 17.0 mug").click()
        expect(current(page)).to_contain_text('print("now at"')
    finally:
        billing.source.write_text(original)


def test_without_a_runner_the_button_says_how_to_go_on(billing, page):
    script = "import flightreel as f; f.init(); f.graph(name='alone')(f.node(name='inner')(lambda: 1))()"
    python("-c", script, env=billing.server.env, cwd=billing.folder, check=True)
    run = billing.server.get("/runs", name="alone")["items"][0]["id"]
    step = billing.server.get(f"/runs/{run}/steps")["items"][1]["id"]
    page.goto(f"{billing.server.url}/runs/{run}/steps/{step}/lines")
    expect(page.get_by_role("heading", name="No lines to show")).to_be_visible()
    press(page, "Step through")
    expect(page.locator("#dialog")).to_contain_text("flightreel runner")
    expect(page.locator("#dialog pre")).to_contain_text(f"--from {step} --only --lines")


def test_a_held_call_is_answered_and_then_the_steps_and_a_hot_loop_are_walked(billing, page):
    server, source = (
        billing.server,
        Path(shutil.copy(Path(__file__).with_name("shipping.py"), billing.folder)),
    )
    python(source.name, env=server.env, cwd=billing.folder, check=True)
    run = server.get("/runs", name="shipping")["items"][0]["id"]
    source.write_text(source.read_text().replace("grams += 2", "grams += 3"))
    with Runner(server, source.name, cwd=billing.folder):
        page.goto(f"{server.url}/runs/{run}/steps/{server.get(f'/runs/{run}/steps')['items'][1]['id']}")
        press(page, "Step through")
        held = page.get_by_role("article", name="book")
        press(held, "Answer without running…")
        press(held, "Send this answer")
        page.get_by_role("link", name="Step through").click()
        expect(current(page)).to_contain_text("grams = weigh(screws)")

    page.keyboard.press("i")
    expect(page.locator("h1")).to_have_text("weigh")
    expect(page.locator(".lines-header")).to_contain_text("more lines ran. They are past the limit")
    expect(current(page)).to_contain_text("grams = 0")
    page.keyboard.press("End")
    expect(current(page)).to_contain_text("return grams")
    expect(page.locator("#variables")).to_contain_text("45000")
    expect(page.locator(".code-line", has_text="grams += 3").locator(".times")).to_have_text("10,002+")
    page.keyboard.press("o")
    expect(current(page)).to_contain_text("grams = weigh(screws)")
    page.keyboard.press("j")
    expect(page.locator("#variables")).to_contain_text("label for 30000 g")
    expect(page.locator("#now .called")).to_contain_text("stubbed")
    press(page, "2 steps with lines")
    page.locator("#traced").get_by_role("link", name="weigh").click()
    expect(page.locator("h1")).to_have_text("weigh")

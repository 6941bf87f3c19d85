"""Whatever an application records is shown as text, and makes the browser load nothing."""

import base64
from urllib.parse import urlencode

from playwright.sync_api import expect

from flightreel.schema.runs import END, START
from tests.support.waiting import free_port
from tests.web.traces import Trace, unique

MARKUP = """'"></script></pre><b class=x hx-get=/x>**b** {{7*7}}\x1b[31m"""


def test_markup_in_any_place_stays_text_on_every_page(page, server):
    elsewhere = f"http://127.0.0.1:{free_port()}/cat.png"
    drawing = base64.b64encode(b'<svg xmlns="http://www.w3.org/2000/svg"><script>1</script></svg>').decode()
    pictures = [
        {"type": "image_url", "image_url": {"url": url}}
        for url in (elsewhere, f"data:image/svg+xml;base64,{drawing}")
    ]
    call = {"id": "1", "type": "function", "function": {"name": MARKUP, "arguments": MARKUP}}
    messages = [
        {"role": "user", "name": MARKUP, "content": [{"type": "text", "text": MARKUP}, *pictures]},
        {"role": "assistant", "content": MARKUP, "tool_calls": [call]},
    ]
    state = {MARKUP: MARKUP, "typed": {"$type": MARKUP, MARKUP: [MARKUP]}, "messages": messages}
    error = (MARKUP, MARKUP, f'  File "{MARKUP}", line 1, in {MARKUP}\n    {MARKUP}\n{MARKUP}')
    run, thread = Trace(unique(MARKUP), code=MARKUP, service=MARKUP), unique(MARKUP)
    root = run.graph([(START, MARKUP), (MARKUP, END)], thread=thread, ms=9, input=state, error=error)
    first = run.node(MARKUP, root, 1, at=1, input=state, output={MARKUP: MARKUP * 2})
    second = run.node(MARKUP, root, 2, at=3, ms=3, input=state | {MARKUP: MARKUP * 2}, error=error)
    model = run.model(second, MARKUP, at=4, input={"messages": messages}, error=error)
    run.send(server)
    server.client.post(f"/runs/{run.id}/steps/{model}/notes", data={"text": MARKUP}).raise_for_status()

    requested = []
    page.on("request", lambda request: requested.append(request.url))
    by_name = urlencode({"name": run.name})
    for path in [
        f"/runs?{by_name}",
        f"/failures?{by_name}",
        f"/nodes?{by_name}",
        f"/threads?q={thread[-8:]}",
        f"/thread?{urlencode({'id': thread})}",
        f"/runs/{run.id}/steps/{first}?tab=state",
        f"/runs/{run.id}/steps/{second}",
        f"/runs/{run.id}/follow?path=typed",
        f"/runs/{run.id}/visits?{urlencode({'node': MARKUP})}",
        f"/runs/{run.id}/steps/{model}?tab=details",
        f"/runs/{run.id}/steps/{model}",
    ]:
        page.goto(server.url + path)
        expect(page.locator("main")).to_contain_text("<b class=x hx-get=/x>**b** {{7*7}}")
        assert page.locator(".x").count() == 0, path

    expect(page.locator(".graph-node .name")).to_contain_text("</script></pre>")
    expect(page.locator(".note p")).to_contain_text(r"{{7*7}}\x1b[31m")
    expect(page.get_by_text("image, not loaded")).to_have_count(2)
    assert [url for url in requested if not url.startswith(server.url + "/")] == []

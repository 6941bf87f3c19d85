from axe_playwright_python.sync_playwright import Axe


def assert_accessible(page):
    found = Axe().run(page).response["violations"]
    serious = {
        violation["id"]: [node["html"][:200] for node in violation["nodes"][:3]]
        for violation in found
        if violation["impact"] in ("serious", "critical")
    }
    assert not serious, serious


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert page.evaluate(
        "[...document.querySelectorAll('.topbar a')].every(a => a.getBoundingClientRect().right <= 380)"
    )

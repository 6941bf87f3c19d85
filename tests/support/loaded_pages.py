"""Playwright acts once an element is there, which can be before the page's scripts have run."""

_ACTIONS = ("check", "click", "fill", "focus", "press", "press_sequentially", "select_option")


def act_on_loaded_pages(patch):
    from playwright.sync_api import Locator  # not every environment of the tests has it

    for name in _ACTIONS:
        patch.setattr(Locator, name, _once_loaded(getattr(Locator, name)))


def _once_loaded(action):
    def act(locator, *args, **options):
        # First the element, since the page that holds it may be yet to come.
        locator.wait_for(state="attached")
        locator.page.wait_for_load_state()
        return action(locator, *args, **options)

    return act


def type_on_loaded_page(page):
    press = page.keyboard.press

    def press_once_loaded(key):
        page.wait_for_load_state()
        press(key)

    page.keyboard.press = press_once_loaded

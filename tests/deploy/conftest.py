from contextlib import ExitStack

import pytest

from tests.deploy.site import Site
from tests.support.pgbouncer import installed, pooled_database


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    installed("nginx")
    with ExitStack() as stack:
        db_url = stack.enter_context(pooled_database(postgres, connections=4))
        yield Site(stack, db_url, tmp_path_factory.mktemp("site"))


@pytest.fixture
def tab(browser):
    """A page that accepts the site's certificate. `answers` holds each loaded URL and its status."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, ignore_https_errors=True)
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.answers, errors = [], []
    page.on("response", lambda response: page.answers.append((response.url, response.status)))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors

import pytest

from support import browser
from support.control_fixtures import api, plug_folder, served, shared_server  # noqa: F401


@pytest.fixture(scope="package", params=["chromium", "firefox"])
def driver(request):
    with getattr(browser, request.param)() as driver:
        yield driver


@pytest.fixture
def tab(driver):
    """A blank tab, in which no script may fail."""
    errors = []
    handler = driver.script.add_javascript_error_handler(errors.append)
    yield browser.Page(driver)
    driver.get("about:blank")
    driver.script.remove_javascript_error_handler(handler)
    assert errors == []


@pytest.fixture
def page(tab, served):  # noqa: F811
    """The dashboard of a server with one plug."""
    tab.open(served)
    return tab

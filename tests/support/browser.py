"""Headless Chromium, for the dashboard."""

from selenium import webdriver

from . import needs


def chromium():
    """It looks for updates by itself, so it runs only where there is no way out."""
    needs.isolation()
    options = webdriver.ChromeOptions()
    options.binary_location = needs.tool("chromium")
    # Its own sandbox can't start as root, which a namespace's user is.
    for argument in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--disable-gpu",
        "--window-size=1440,900",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(needs.tool("chromedriver")))

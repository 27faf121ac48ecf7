"""Headless browsers, and the dashboard in one."""

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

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
    options.enable_bidi = True
    return webdriver.Chrome(options, webdriver.ChromeService(needs.tool("chromedriver")))


def firefox():
    needs.isolation()
    options = webdriver.FirefoxOptions()
    options.binary_location = needs.tool("firefox-esr")
    for argument in ("--headless", "--width=1440", "--height=900"):
        options.add_argument(argument)
    options.enable_bidi = True
    return webdriver.Firefox(options, webdriver.FirefoxService(needs.tool("geckodriver")))


class Page:
    def __init__(self, driver):
        self.driver = driver

    def until(self, condition):
        stale = [StaleElementReferenceException]
        return WebDriverWait(self.driver, 30, 0.02, stale).until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find(self, selector, text=""):
        """The first such element with this text, as soon as one is visible."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .find((each) => each.checkVisibility() && each.textContent.includes(arguments[1]))"""
        return self.until(lambda: self.driver.execute_script(script, selector, text))

    def open(self, served, fragment=""):
        self.driver.get(served.ready["control"] + fragment)
        self.find("#link", "Live")

    def reload(self):
        self.driver.refresh()
        self.find("#link", "Live")

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.driver.execute_script(script, selector)

    def rows(self, count):
        """The text of each row of traffic, as soon as there are so many."""
        return self.until(lambda: len(rows := self.texts("#entries li")) == count and [rows])[0]

    def type(self, selector, text):
        """Types over what a field holds."""
        self.driver.execute_script("arguments[0].focus(); arguments[0].select()", self.find(selector))
        self.press(text or Keys.BACKSPACE)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def tab_to(self, selector):
        """Never past the page's end, where Firefox goes on into its own controls."""
        target = self.find(selector)
        is_behind = "return document.activeElement.compareDocumentPosition(arguments[0]) === 2"
        for _ in range(60):
            if self.driver.switch_to.active_element == target:
                return
            if self.driver.execute_script(is_behind, target):
                ActionChains(self.driver).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(
                    Keys.SHIFT
                ).perform()
            else:
                self.press(Keys.TAB)
        raise AssertionError(f"Tab never reaches {selector}")

    def edit_state(self, old, new):
        self.find("#state-colours", old)
        area = self.find("#state")
        script = "const [area, old] = arguments, at = area.value.indexOf(old);"
        self.driver.execute_script(
            f"{script} area.focus(); area.setSelectionRange(at, at + old.length)", area, old
        )
        self.press(new)

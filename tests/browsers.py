"""An installed Chromium or Firefox, driven by Selenium, that cannot look up a host."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

PROGRAMS = {
    "chromium": (["chromium", "chromium-browser", "google-chrome"], "chromedriver"),
    "firefox": (["firefox", "firefox-esr"], "geckodriver"),
}
CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",  # there is none for root, as in a container
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
FIREFOX_PREFERENCES = {"network.dns.disabled": True, "browser.download.folderList": 2, "pdfjs.disabled": True}


def start(name, downloads):
    """Given the path of a driver, Selenium downloads nothing."""
    programs, driver = PROGRAMS[name]
    if not any(map(shutil.which, programs)) or not (path := shutil.which(driver)):
        pytest.skip(f"this needs {name} and {driver}")
    if name == "chromium":
        options = webdriver.ChromeOptions()
        for flag in CHROMIUM_FLAGS:
            options.add_argument(flag)
        allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)} | allowed)
        options.enable_bidi = True
        return Browser(webdriver.Chrome(options, webdriver.ChromeService(path)), downloads)
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    for preference, value in (FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)}).items():
        options.set_preference(preference, value)
    options.enable_bidi = True
    return Browser(webdriver.Firefox(options, webdriver.FirefoxService(path)), downloads)


class Browser:
    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.errors = driver, downloads, []
        self.run = driver.execute_script
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))

    def open(self, path):
        self.resize(1366, 768)
        self.driver.get(path.as_uri())
        return self

    def resize(self, width, height):
        viewport = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)

    def all(self, selector, text=""):
        """The elements that match a CSS selector, and contain `text`."""
        found = self.driver.find_elements(By.CSS_SELECTOR, selector)
        return [element for element in found if not text or text in element.get_property("textContent")]

    def one(self, selector, text=""):
        return self.all(selector, text)[0]

    def choose(self, selector, option):
        Select(self.one(selector)).select_by_visible_text(option)

    def wait(self, condition):
        return WebDriverWait(self.driver, 20, 0.02).until(lambda _: condition())

    def mouse(self, x, y):
        """Actions that begin with the mouse at a point of the window."""
        actions = webdriver.ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
        return actions

    def box(self, element):
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", element)

    def save(self, name):
        """Click the button that saves the file `name`, and give its content."""
        self.one(f'.save[data-file="{name}"]').click()
        path = self.downloads / name
        return self.wait(lambda: path.exists() and path.read_bytes())

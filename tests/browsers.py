"""An installed Chromium or Firefox, driven by Selenium, that cannot look up a host."""

import shutil
from base64 import b64decode

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions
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
WATCHER = """<script>
  window.faults = [];
  for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
    addEventListener(kind, (event) => faults.push(`${kind}: ${event.message ?? event.reason}`), true);
  }
</script>"""
FRAME = '<iframe src="page.html" style="position: absolute; left: 0; top: 0; border: 0"></iframe>'


def start(name, folder):
    """Given the path of a driver, Selenium downloads nothing."""
    programs, driver = PROGRAMS[name]
    if not any(map(shutil.which, programs)) or not (path := shutil.which(driver)):
        pytest.skip(f"this needs {name} and {driver}")
    if name == "chromium":
        options = webdriver.ChromeOptions()
        for flag in CHROMIUM_FLAGS:
            options.add_argument(flag)
        allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
        options.add_experimental_option("prefs", {"download.default_directory": str(folder)} | allowed)
        return Browser(webdriver.Chrome(options, webdriver.ChromeService(path)), folder)
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    for preference, value in (FIREFOX_PREFERENCES | {"browser.download.dir": str(folder)}).items():
        options.set_preference(preference, value)
    return Browser(webdriver.Firefox(options, webdriver.FirefoxService(path)), folder)


class Browser:
    """Shows a copy of a page, alone in its folder, in a frame: windows cannot be as narrow as a phone."""

    def __init__(self, driver, folder):
        self.driver, self.folder, self.run = driver, folder, driver.execute_script
        driver.set_window_size(1500, 1100)
        (folder / "frame.html").write_text(FRAME)

    def open(self, path):
        text = path.read_text("utf-8").replace("<title>", f"{WATCHER}<title>", 1)
        (self.folder / "page.html").write_text(text, "utf-8")
        self.driver.get((self.folder / "frame.html").as_uri())
        self.resize(1366, 768)
        return self

    def resize(self, width, height):
        self.driver.switch_to.default_content()
        self.run("Object.assign(document.querySelector('iframe'), arguments[0])", {"width": width, "height": height})
        self.driver.switch_to.frame(0)
        self.wait(lambda: self.run("return [innerWidth, innerHeight]") == [width, height])
        # The page hears of its new size only with the next frame.
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def faults(self):
        """The page's errors, and anything that it tried to fetch."""
        return self.run(
            "return [...window.faults, ...performance.getEntriesByType('resource').map(({ name }) => name)]"
        )

    def print(self):
        """The page as a PDF of A4 sheets."""
        self.driver.get((self.folder / "page.html").as_uri())
        a4 = PrintOptions()
        a4.page_width, a4.page_height = 21, 29.7
        return b64decode(self.driver.print_page(a4))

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
        path = self.folder / name
        return self.wait(lambda: path.exists() and path.read_bytes())

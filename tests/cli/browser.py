"""Debian's Chromium and Firefox, headless and off the network, behind the few commands that tests need."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.remote.command import Command


class Chromium:
    name = "chromium"

    def __init__(self, driver):
        self.driver = driver
        self.get, self.back, self.refresh = driver.get, driver.back, driver.refresh
        self.script, self.screenshot = driver.execute_script, driver.get_screenshot_as_png

    def act(self, *sources):
        self.driver.execute(Command.W3C_ACTIONS, {"actions": sources})

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def errors(self):
        """Script errors, and any attempt at the network that the page's policy bars."""
        return [entry["message"] for entry in self.driver.get_log("browser")]


@contextmanager
def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update", "no-proxy-server",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 "disable-dev-shm-usage", "window-size=1400,900"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield Chromium(driver)


class Firefox:
    """Debian has no geckodriver, which only relays WebDriver's commands to Firefox's Marionette port.

    A message there is its length, a colon and JSON.
    """

    name = "firefox"

    def __init__(self, stream):
        self.stream = stream
        self.receive()
        self.command("WebDriver:NewSession")
        self.errors()

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def command(self, name, **parameters):
        message = json.dumps([0, 1, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result.get("value") if isinstance(result, dict) else result

    def get(self, url):
        self.command("WebDriver:Navigate", url=url)

    def back(self):
        self.command("WebDriver:Back")

    def refresh(self):
        self.command("WebDriver:Refresh")

    def script(self, text, *arguments):
        return self.command("WebDriver:ExecuteScript", script=text, args=arguments)

    def screenshot(self):
        return base64.b64decode(self.command("WebDriver:TakeScreenshot", full=False))

    def act(self, *sources):
        self.command("WebDriver:PerformActions", actions=sources)

    def script_in_browser(self, text, *arguments):
        self.command("Marionette:SetContext", value="chrome")
        try:
            return self.script(text, *arguments)
        finally:
            self.command("Marionette:SetContext", value="content")

    def resize(self, width, height):
        """A window cannot be as narrow as a phone, but the page's place in it can."""
        self.command("WebDriver:SetWindowRect", width=max(width, 600) + 50, height=height + 200)
        self.script_in_browser("""
            const [width, height] = arguments;
            gBrowser.selectedBrowser.style.cssText =
                `width: ${width}px; height: ${height}px; max-width: ${width}px; max-height: ${height}px`;
            """, width, height)

    def prefer(self, scheme):
        self.script_in_browser("Services.prefs.setIntPref(...arguments)",
                               "layout.css.prefers-color-scheme.content-override", ["dark", "light"].index(scheme))

    def errors(self):
        return self.script_in_browser("""
            const errors = Services.console.getMessageArray().filter((message) =>
                message instanceof Ci.nsIScriptError && !(message.flags & message.warningFlag) &&
                /^(file|http):/.test(message.sourceName));
            Services.console.reset();
            return errors.map(String);""")


# Marionette itself turns off updates, telemetry and the like. With these, no name is ever looked up.
FIREFOX_SETTINGS = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "dom.push.connection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "general.smoothScroll": False,
}


@contextmanager
def start_firefox():
    with tempfile.TemporaryDirectory() as home:
        Path(home, "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in FIREFOX_SETTINGS.items()))
        command = ["firefox-esr", "--headless", "--marionette", "--remote-allow-system-access", "--no-remote",
                   "--profile", home]
        settings = {"HOME": home, "XDG_CACHE_HOME": home, "MOZ_CRASHREPORTER_DISABLE": "1",
                    "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
        with subprocess.Popen(command, env={**os.environ, **settings}, stdin=subprocess.DEVNULL,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                port, deadline = Path(home, "MarionetteActivePort"), time.monotonic() + 120
                while not (port.exists() and port.read_text()):
                    assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                    time.sleep(0.1)
                with socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=120) as link:
                    browser = Firefox(link.makefile("rwb"))
                    yield browser
                    browser.command("Marionette:Quit")
                process.wait(60)
            finally:
                process.kill()


BROWSERS = {"chromium": start_chromium, "firefox": start_firefox}

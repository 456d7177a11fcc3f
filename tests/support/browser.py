"""Headless Chromium, driven through its debugging pipe. It can resolve no host name."""

import itertools
import json
import os
import select

import harness
from harness import wait_until


class Browser:
    def __init__(self, lab):
        (their_input, self._input), (self._output, their_output) = os.pipe(), os.pipe()
        lab.start("bash", "-c", f'exec "$@" 3<&{their_input} 4>&{their_output}', "-",
                  "chromium", "--headless", "--no-sandbox", "--remote-debugging-pipe",
                  "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
                  "--enable-unsafe-swiftshader", "--disable-dev-shm-usage", "--window-size=1280,900",
                  f"--user-data-dir={lab.directory / 'chromium'}", pass_fds=(their_input, their_output))
        os.close(their_input)
        os.close(their_output)
        self._numbers, self._unread, self._session = itertools.count(1), b"", {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Network", "Log"):
            self.send(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._output], [], [], harness.TIMEOUT_SECONDS)[0], "Chromium hangs"
            received = os.read(self._output, 1 << 20)
            assert received, "Chromium has gone"
            self._unread += received
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def send(self, method, **params):
        number = next(self._numbers)
        request = {"id": number, "method": method, "params": params} | self._session
        os.write(self._input, json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != number:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, expression):
        return wait_until(lambda: self.evaluate(expression), expression)

    def open(self, url):
        self.events.clear()
        self.send("Page.navigate", url=url)
        self.wait_for("location.protocol == 'file:' && document.readyState == 'complete'")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def table(self, selector):
        return self.evaluate(f"[...document.querySelectorAll('{selector} tbody tr')]"
                             ".map(row => [...row.cells].map(cell => cell.textContent))")

    def click(self, selector, text):
        """Clicks, with the mouse, the first such element that has this text."""
        x, y = self.evaluate(f"""{{
            const found = [...document.querySelectorAll({selector!r})].find(e => e.textContent == {text!r});
            found.scrollIntoView({{block: "center"}});
            const box = found.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2] }}""")
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, text):
        for key in text:
            self.send("Input.dispatchKeyEvent", type="keyDown", key=key, text=key)

    def named(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def close(self):
        os.close(self._input)
        os.close(self._output)

"""Two busy services, each with two phases of load and its own counts of what it has done.

`load(phase, seconds)` keeps one busy and gives its throughput. Between loads it is idle, and
`counts()` gives {function: calls so far}."""

import collections
import itertools
import re
import signal
import urllib.request

from callgrind_oracle import Callgrind
from harness import NOBODY, children, wait_until
from test_servers import LOOPBACK, NGINX, free_port


class Database:
    """SQLite. It counts its rounds, and callgrind tells the calls that one round makes."""

    name = "SQLite"

    def __init__(self, lab):
        program = lab.copy("budget/database")
        self._calls_in_round = [
            Callgrind(lab, [program, phase, 2], program).calls - Callgrind(lab, [program, phase, 1], program).calls
            for phase in (0, 1)]
        self._counts = collections.Counter()
        self._loads = itertools.count(1)
        self._process = lab.start(program)
        self.pid = self._process.pid

    def load(self, phase, seconds):
        self._process.go(f"{phase} {seconds * 1000}")
        rounds, ns = map(int, self._process.wait_for("rounds", times=next(self._loads)).split()[1:])
        self._counts.update({name: rounds * calls for name, calls in self._calls_in_round[phase].items()})
        return rounds * 1e9 / ns

    def counts(self):
        return self._counts.copy()

    def stop(self):
        assert self._process.finish().status == 0


class Server:
    """nginx under wrk, a core each. It serves a file as it is, or edited and compressed.
    Its status page counts connections and requests."""

    name = "nginx"
    PATHS = "/plain/page.html", "/page.html"
    LOCATIONS = """
        location /status { stub_status; }
        location /plain/ { alias ./; }
        location /page.html { root .; ssi on; gzip on; sub_filter_once off; sub_filter word term; }"""
    PAGE = '<p>a word at <!--# echo var="date_gmt" --></p>\n' * 20

    def __init__(self, lab):
        self._lab, self._address = lab, f"{LOOPBACK}:{free_port()}"
        lab.directory.chmod(0o1777)
        (lab.directory / "page.html").write_text(self.PAGE)
        (lab.directory / "nginx.conf").write_text(NGINX.format(address=self._address, workers=1, more=self.LOCATIONS))
        self._master = lab.start("taskset", "-c", "0", lab.copy("/usr/sbin/nginx"), "-p", lab.directory,
                                 "-c", "nginx.conf", "-e", "stderr", **NOBODY)
        self.pid = wait_until(lambda: children(self._master.pid), "the worker")[0]

    def load(self, phase, seconds):
        report = self._lab.run("taskset", "-c", "1", "wrk", "-t1", "-c32", f"-d{seconds}s", "-H", "Accept-Encoding: gzip",
                               f"http://{self._address}{self.PATHS[phase]}").stdout
        assert "errors" not in report and "Non-2xx" not in report, report
        return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])

    def counts(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def status_once_idle():
            with direct.open(f"http://{self._address}/status") as page:
                figures = list(map(int, re.findall(rb"\d+", page.read())))
            return figures[0] == 1 and figures

        _, accepted, handled, requests, *_ = wait_until(status_once_idle, "the connections to close")
        return collections.Counter(
            dict.fromkeys(("ngx_get_connection", "ngx_free_connection", "ngx_close_connection"), accepted) |
            dict.fromkeys(("ngx_http_init_connection", "ngx_http_close_connection"), handled) |
            dict.fromkeys(("ngx_http_create_request", "ngx_http_free_request"), requests))

    def stop(self):
        self._master.send(signal.SIGTERM)
        self._master.wait()

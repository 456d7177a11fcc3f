"""Private copies of the distribution's own servers, on loopback, traced by their top PID."""

import concurrent.futures
import http.client
import signal
import socket
from pathlib import Path

from harness import NOBODY, TIMEOUT_SECONDS, children, wait_until

LOOPBACK = "127.0.0.1"
REQUESTS = 200

NGINX = """
daemon off;
worker_processes {workers};
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; fastcgi_temp_path temp; proxy_temp_path temp;
    scgi_temp_path temp; uwsgi_temp_path temp;
    server {{ listen {address}; location / {{ return 200 "hello"; }} {more} }}
}}
"""

# Nothing else in Python calls Py_GetCopyright once it has started.
PYTHON = f"""
import ctypes, http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        ctypes.pythonapi.Py_GetCopyright()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"hello")
http.server.HTTPServer.request_queue_size = 64
server = http.server.ThreadingHTTPServer(("{LOOPBACK}", 0), Handler)
print("port", server.server_port, flush=True)
server.serve_forever()
"""


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def load(port):
    def get(_):
        connection = http.client.HTTPConnection(LOOPBACK, port, timeout=TIMEOUT_SECONDS)
        connection.request("GET", "/")
        response = connection.getresponse()
        answer = response.status, response.read()
        connection.close()
        return answer

    with concurrent.futures.ThreadPoolExecutor(4) as clients:
        assert list(clients.map(get, range(REQUESTS))) == [(200, b"hello")] * REQUESTS


def test_nginx_across_a_reload(public_lab):
    lab, port = public_lab, free_port()
    (lab.directory / "nginx.conf").write_text(NGINX.format(address=f"{LOOPBACK}:{port}", workers=2, more=""))
    master = lab.start(lab.copy("/usr/sbin/nginx"), "-p", lab.directory, "-c", "nginx.conf", "-e", "stderr", **NOBODY)

    def workers_other_than(old):
        assert master.running, master
        workers = set(children(master.pid))
        return len(workers) == 2 and workers.isdisjoint(old) and workers

    workers = wait_until(lambda: workers_other_than(set()), "the workers")
    recorder = lab.record("-p", master.pid, "-f", "exe:ngx_http_*")
    load(port)
    master.send(signal.SIGHUP)
    wait_until(lambda: workers_other_than(workers), "new workers")
    load(port)
    recorder.stop().assert_exact({"ngx_http_core_find_config_phase": 2 * REQUESTS})
    load(port)
    assert "exited on signal" not in master.stderr


def test_postgresql_with_a_new_backend_for_each_query(public_lab):
    lab, port = public_lab, free_port()
    installed = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    tools = installed.parent
    # The server finds its libraries and data files relative to itself.
    postgres = lab.copy(installed, installed.relative_to("/"))
    (postgres.parents[1] / "lib").symlink_to(installed.parents[1] / "lib")
    (lab.directory / "usr/share").symlink_to("/usr/share")
    as_owner = NOBODY | {"env": {"LC_ALL": "C"}}
    assert lab.run(tools / "initdb", "--no-sync", "--auth=trust", "-U", "test", "data", **as_owner).status == 0
    server = lab.start(postgres, "-D", "data", "-h", LOOPBACK, "-p", port, "-k", "", "-F", **as_owner)
    try:
        server.wait_for("ready to accept connections", stream="stderr")
        recorder = lab.record("-p", server.pid, "-f", "exe:clock_timestamp", "-f", "exe:Exec*", "-f", "exe:Portal*")
        (lab.directory / "query.sql").write_text("SELECT clock_timestamp();\n")
        bench = lab.run(tools / "pgbench", "-h", LOOPBACK, "-p", port, "-U", "test", "--no-vacuum", "--connect",
                        "--client=4", f"--transactions={REQUESTS // 4}", "-f", "query.sql", "postgres")
        assert bench.status == 0 and f"processed: {REQUESTS}/{REQUESTS}" in bench.stdout, bench
        recorder.stop().assert_exact({"clock_timestamp": REQUESTS})
    finally:
        server.send(signal.SIGINT)  # its backends have sessions of their own, and only it ends them
        assert server.wait().status == 0
    assert "terminated by signal" not in server.stderr


def test_python(lab):
    server = lab.start(lab.copy("/usr/bin/python3"), "-I", "-c", PYTHON)
    port = int(server.wait_for("port").split()[1])
    recorder = lab.record("-p", server.pid, "-f", "exe:Py_Get*", "-f", "exe:_PyEval_EvalFrameDefault")
    load(port)
    profile = recorder.stop()
    profile.assert_exact({"Py_GetCopyright": REQUESTS})
    assert profile.edges()["_PyEval_EvalFrameDefault", "Py_GetCopyright"] == REQUESTS
    load(port)

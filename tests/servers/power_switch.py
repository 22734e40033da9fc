"""A fence endpoint on loopback, with switches that can be made to misbehave."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class PowerSwitch(ThreadingHTTPServer):
    """`fault` is None, `refuses`, `redirects`, `garbles`, `stays-on` or `reboots`."""

    def __init__(self, fault=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/power"
        self.fault = fault
        self.off = set()
        self.requests = []
        self.before_off = lambda node: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def asked_off(self):
        return [request["node"] for request in self.requests if request["action"] == "off"]

    def answer(self, request):
        self.requests.append(request)
        node = request["node"]
        if self.fault in ("refuses", "redirects"):
            return 503 if self.fault == "refuses" else 307, {}
        if request["action"] == "off" and self.fault != "stays-on":
            self.before_off(node)
            self.off.add(node)
            return 202, {}
        power = "off" if node in self.off else "on"
        if self.fault == "reboots":
            self.off.discard(node)
        return 200, {"power": "unknown" if self.fault == "garbles" else power}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer(request | {"auth": self.headers["Authorization"]})
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Location", self.server.url)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

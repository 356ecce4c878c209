"""An HTTP server on loopback that notes what it is sent. As a program, `PORT FILE`, it notes that in a file."""

import contextlib
import json
import os
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length or "Idempotency-Key" not in self.headers:  # the sender was killed
            self.close_connection = True
            return
        request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body.decode())
        request.row, request.key = json.loads(body or "null"), self.headers["Idempotency-Key"]
        request.peer, request.at, request.out = self.client_address, time.time(), self.wfile
        answer = self.server.take(request)
        if answer is None:
            self.close_connection = True
            return
        status, headers, text = answer if isinstance(answer, tuple) else (answer, {}, b"")
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | {"Content-Length": len(text)}).items())
        self.wfile.write(f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + text)

    do_POST = do_PUT = do_DELETE = do_GET = serve  # noqa: N815


class Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, address, take):
        super().__init__(address, Handler)
        self.take = take

    def server_bind(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.socket.bind(self.server_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class Receiver:
    """Its port is its own from the start, and refuses connections until `up`. `answer` gives a request its status, or
    (status, headers, body), or None to hang up."""

    def __init__(self, host="127.0.0.1"):
        self.holder = socket.socket()
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.holder.bind((host, 0))
        self.port = self.holder.getsockname()[1]
        self.url = f"http://{host}:{self.port}"
        self.requests = []
        self.answer = lambda request: 200
        self.released = threading.Event()
        self.listener = None

    def take(self, request):
        self.requests.append(request)
        return self.answer(request)

    def hang(self, request):
        self.released.wait()
        return 200

    def up(self, tls=None):
        self.listener = Listener(self.holder.getsockname(), self.take)
        if tls:
            self.listener.socket = tls.wrap_socket(
                self.listener.socket, server_side=True, do_handshake_on_connect=False
            )
            self.url = self.url.replace("http", "https")
        self.thread = threading.Thread(target=self.listener.serve_forever, args=(0.005,))
        self.thread.start()
        return self

    def numbers(self):
        """The column n of each row, counting a repeated key once, as a receiver should."""
        return sorted(row["n"] for row in {request.key: request.row for request in list(self.requests)}.values())

    def close(self):
        self.released.set()
        if self.listener:
            self.listener.shutdown()
            self.thread.join()
            self.listener.server_close()
        self.holder.close()


def http_table(url, columns="n INT", options=None, name="hook"):
    settings = {"connector": "http", "url": url} | (options or {})
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({listed});\n"


def note_in_file(port, path):
    log = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def take(request):
        os.write(log, f"\n{json.dumps([request.key, request.method, request.path, request.body])}".encode())
        return 200

    Listener(("127.0.0.1", port), take).serve_forever()


def noted_in(path):
    """Passes over a line that a kill cut short, whose request was never answered."""
    notes = []
    for line in path.read_text().split("\n"):
        with contextlib.suppress(ValueError):
            notes.append(json.loads(line))
    return notes


if __name__ == "__main__":
    note_in_file(int(sys.argv[1]), sys.argv[2])

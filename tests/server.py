"""A web server on loopback that answers as it is told."""

import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Broken:
    """Promises all of `body`, then sends half of it and `closes`, `stalls` or `trickles`."""

    body: bytes
    fault: str


@dataclass
class Request:
    path: str
    cookie: str | None
    seconds: float = field(default_factory=time.monotonic)


@contextmanager
def serving(answers):
    """Yields the address and the requests.

    `answers` maps a path to bytes, a status or Broken, or to a list of those to give in turn.
    """
    asked = []
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(Request(self.path, self.headers["Cookie"]))
            answer = answers.get(self.path, 404)
            if isinstance(answer, list):
                answer = answer.pop(0) if len(answer) > 1 else answer[0]
            with suppress(ConnectionError):  # yt-dlp looks at the start, and hangs up.
                if isinstance(answer, int):
                    self.send_error(answer)
                else:
                    self.send(answer)

        def send(self, answer):
            body = answer.body if isinstance(answer, Broken) else answer
            self.send_response(200)
            is_playlist = self.path.endswith(".m3u8")
            self.send_header("Content-Type", "audio/mpegurl" if is_playlist else "video/mp4")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if not isinstance(answer, Broken):
                self.wfile.write(body)
                return
            sent = 1024 if answer.fault == "trickles" else len(body) // 2
            self.wfile.write(body[:sent])
            while answer.fault != "closes" and not closing.wait(0.05):
                if answer.fault == "trickles":
                    self.wfile.write(body[sent : sent + 40])
                    sent += 40

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            closing.set()
            server.shutdown()

"""A threaded HTTP server whose other threads wait out timers. /timers gives the seconds that each took."""
import http.server
import json
import select
import signal
import socket
import struct
import sys
import threading
import time

TIMER_S = 2
PAGE = bytes(range(256)) * 4096


def wait_on_socket():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", TIMER_S, 0))
        try:
            ours.recv(1)
        except BlockingIOError:
            pass


WAITS = {
    "sleep": lambda: time.sleep(TIMER_S),
    "event": lambda: threading.Event().wait(TIMER_S),
    "select": lambda: select.select([], [], [], TIMER_S),
    "poll": lambda: select.poll().poll(TIMER_S * 1000),
    "epoll": lambda: select.epoll().poll(TIMER_S),
    "sigtimedwait": lambda: signal.sigtimedwait([], TIMER_S),
    "socket": wait_on_socket,
}
durations = {name: [] for name in WAITS}


def keep_waiting(name):
    while True:
        started = time.monotonic()
        WAITS[name]()
        durations[name].append(time.monotonic() - started)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(durations).encode() if self.path == "/timers" else PAGE
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


for wait in WAITS:
    threading.Thread(target=keep_waiting, args=[wait], daemon=True).start()
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

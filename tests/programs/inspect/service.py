"""A server on the loopback that answers each line with its length, and never forgets a request."""
import os
import socketserver
import sys
import threading

audit_log = []


class Entry:
    def __init__(self, line):
        self.line = line
        self.fields = [str(number) * 30 for number in range(10, 30)]


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            audit_log.append(Entry(line))
            self.wfile.write(b"%d\n" % (len(line) - 1))


server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_address[1], f"ready {os.getpid()}", sep="\n", flush=True)
sys.stdin.read()
os._exit(0)

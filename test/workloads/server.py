"""The standard library's WSGI server, with a thread for each request. It prints its port on loopback."""
import json
import socketserver
from wsgiref import simple_server, util


class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True


class QuietHandler(simple_server.WSGIRequestHandler):
    def log_message(self, *_):
        pass


def list_items(environ, start_response):
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps([{"id": i, "url": util.request_uri(environ)} for i in range(20)]).encode()]


server = simple_server.make_server("127.0.0.1", 0, list_items, Server, QuietHandler)
print(server.server_port, flush=True)
server.serve_forever()

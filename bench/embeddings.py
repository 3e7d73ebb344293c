"""ctxledger's embedding model behind OpenAI's API on loopback, so that a peer can search with the same vectors."""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import MODEL

from ctxledger.tools.search.embedder import embedder

DIMENSIONS = 384


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        data = [{"index": index, "embedding": embedder(MODEL).embed(text).tolist()} for index, text in enumerate(texts)]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *_):
        pass


@cache
def serve_embeddings():
    """Gives the API's base URL. The server lasts as long as this process."""
    model = embedder(MODEL)
    model.settled.wait()
    assert model.ready, model.problem
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"

"""A stand-in for a recruiting panel, on loopback: it lists its keys, signs links and takes raters back."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa


class Panel:
    def __init__(self):
        self.key, self.visits, self.is_down = rsa.generate_private_key(65537, 2048), [], False
        public = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        keys, panel = json.dumps({"keys": [public | {"kid": "one", "use": "sig"}]}).encode(), self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                panel.visits.append(self.path)
                self.send_response(503 if (is_down := panel.is_down) else 200)
                self.end_headers()
                page = keys if self.path == "/keys" else b"Back at the panel"
                self.wfile.write(b"The panel is down" if is_down else page)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = {"PROLIFIC_KEYS_URL": f"{self.url}/keys", "PROLIFIC_COMPLETION_URL": f"{self.url}/complete"}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def token(self, audience, person="p1", *, study="s1", seconds=120, key=None, kid="one", algorithm="RS256"):
        ids = {"PROLIFIC_PID": person, "STUDY_ID": study, "SESSION_ID": f"session-{person}", "workspace_id": "w1"}
        claims = {"aud": audience, "exp": int(time.time()) + seconds, "prolific": ids}
        return jwt.encode(claims, key or self.key, algorithm, {"kid": kid})

"""moto's S3 on loopback, behind a front that has the habits and faults of other stores."""

import threading
from base64 import b64encode
from hashlib import md5
from io import BytesIO

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

from evalsite.config import backends
from tests.support.services import new_bucket


def error(status, code):
    return Response(f"<Error><Code>{code}</Code><Message>{code}</Message></Error>", status, mimetype="application/xml")


class Bucket:
    """`fault` may answer a request in the store's place. Otherwise it refuses Amazon's newer checksums."""

    def __enter__(self):
        self.fault, self._store = lambda request: None, DomainDispatcherApplication(lambda _: create_backend_app("s3"))
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()
        made = new_bucket(url := f"http://127.0.0.1:{self._server.port}")
        keys = {name: made[f"SIGHTJURY_S3_{name.upper()}"] for name in ("access_key", "secret_key")}
        self.backend = backends.files(made["SIGHTJURY_S3_BUCKET"], endpoint=url, region="us-east-1", **keys)
        return self

    def __exit__(self, *error):
        self._server.shutdown()

    def _answer(self, environ, start_response):
        request = Request(environ)
        body = request.get_data()
        environ["wsgi.input"] = BytesIO(body)
        return (self.fault(request) or _refusal(request, body) or self._store)(environ, start_response)


def _refusal(request, body):
    if any("checksum" in name.lower() for name, _ in request.headers):
        return error(400, "InvalidArgument")
    if "delete" in request.args and request.headers.get("Content-MD5") != b64encode(md5(body).digest()).decode():
        return error(400, "MissingContentMD5")
    return None

"""A schema registry for a test: the part of Confluent's REST API that producers and consumers use.

If WEIR_TEST_REGISTRY holds the URL of a real one that asks for no credentials, that is used
instead, and tests that need faults, TLS or credentials are skipped.
"""

import base64
import http.server
import json
import os
import ssl
import subprocess
import threading
import urllib.parse
import urllib.request

from weirtest import Skip

REAL_URL = os.environ.get("WEIR_TEST_REGISTRY")
MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
INCOMPATIBLE = "Schema being registered is incompatible with an earlier schema"
HANG, CUT = "hang", "cut"

os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1,localhost"]))


def make_certificate(name, address="127.0.0.1"):
    """NAME.pem, which is its own authority, and NAME.key."""
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2", "-subj", f"/CN={name}",
                    "-addext", f"subjectAltName=IP:{address}", "-keyout", f"{name}.key", "-out",
                    f"{name}.pem"], capture_output=True, check=True)
    return name


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body):
        data = json.dumps(body).encode()
        if sizes := self.server.registry.reply_sizes:
            data = data.ljust(sizes.pop(0))
        self.send_response(status)
        self.send_header("Content-Type", MEDIA_TYPE)
        self.send_header("Content-Length", str(len(data)))
        if 300 <= status < 400:
            self.send_header("Location", "/moved" + self.path)
        self.end_headers()
        self.wfile.write(data)

    def serve(self):
        registry = self.server.registry
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        registry.requests.append(f"{self.command} {self.path}")
        fault = registry.faults.pop(0) if registry.faults else None
        if fault == HANG:
            self.rfile.read()  # Until the client hangs up.
        elif fault is not None and fault != CUT:
            self.reply(fault, {"error_code": fault * 100 + 1, "message": "Error in the backend"})
        elif fault is None:
            self.reply(*registry.answer(self.command, self.path, self.headers, body))

    do_GET = do_POST = serve


class QuietServer(http.server.ThreadingHTTPServer):
    def handle_error(self, *_):
        """Tests refuse certificates, and hang up."""


class Registry:
    """A context. The next requests meet `faults`: statuses, HANG or CUT. A subject in `frozen`
    finds every new schema incompatible. The next replies are padded to `reply_sizes`."""

    def __init__(self, local=False, user_info=None, certificate=None, client_certificate=None):
        if REAL_URL and (local or user_info or certificate):
            raise Skip("this needs the tests' own registry")
        self.user_info = user_info
        self.faults, self.requests, self.frozen = [], [], set()
        self.ids, self.subjects, self.reply_sizes = {}, {}, []
        self.url, self.server = REAL_URL, None
        if not REAL_URL:
            self.listen(certificate, client_certificate)

    def listen(self, certificate, client_certificate):
        self.server = QuietServer(("127.0.0.1", 0), Handler)
        self.server.registry = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(f"{certificate}.pem", f"{certificate}.key")
            if client_certificate:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(f"{client_certificate}.pem")
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.address}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.server:
            self.server.shutdown()
            self.server.server_close()

    def answer(self, method, path, headers, body):
        if self.user_info and headers.get("Authorization") != \
                "Basic " + base64.b64encode(self.user_info.encode()).decode():
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if method == "POST" and headers.get("Content-Type") != MEDIA_TYPE:
            return 415, {"error_code": 415, "message": "HTTP 415 Unsupported Media Type"}
        match [method, *map(urllib.parse.unquote, path.split("/")[1:])]:
            case ["GET", "schemas", "ids", number]:
                return 200, {"schema": next(s for s, n in self.ids.items() if n == int(number))}
            case ["GET", "subjects", subject, "versions"] if subject in self.subjects:
                return 200, list(range(1, len(self.subjects[subject]) + 1))
            case ["POST", "subjects", subject]:
                return self.look_up(subject, json.loads(body)["schema"])
            case ["POST", "subjects", subject, "versions"]:
                return self.register(subject, json.loads(body)["schema"])
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def look_up(self, subject, schema):
        if subject not in self.subjects:
            return 404, {"error_code": 40401, "message": f"Subject '{subject}' not found."}
        if schema not in self.subjects[subject]:
            return 404, {"error_code": 40403, "message": "Schema not found"}
        return 200, {"subject": subject, "id": self.ids[schema], "schema": schema,
                     "version": self.subjects[subject].index(schema) + 1}

    def register(self, subject, schema):
        if schema not in self.subjects.get(subject, []):
            if subject in self.frozen:
                return 409, {"error_code": 409, "message": INCOMPATIBLE}
            self.subjects.setdefault(subject, []).append(schema)
        # No two bytes of an id are alike, so that their order shows.
        return 200, {"id": self.ids.setdefault(schema, 0x01020304 + len(self.ids))}

    def get(self, *path):
        url = "/".join([self.url, *(urllib.parse.quote(str(part), safe="") for part in path)])
        with urllib.request.urlopen(url) as reply:
            return json.load(reply)

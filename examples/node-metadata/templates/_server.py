"""An admission webhook that copies the node labels named as arguments to a pod's annotations.

This file is a template helper, so it must not hold two opening braces in a row.
"""

import base64
import json
import os
import signal
import ssl
import sys
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
MAX_BODY = 8 << 20


def node_labels(name: str) -> dict[str, str]:
    """A node that does not exist has none."""
    connection = HTTPSConnection(
        os.environ["KUBERNETES_SERVICE_HOST"],
        int(os.environ["KUBERNETES_SERVICE_PORT"]),
        timeout=3,
        context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt"),
    )
    # The kubelet replaces the token, so it is read each time.
    headers = {"Authorization": "Bearer " + (ACCOUNT / "token").read_text()}
    try:
        connection.request("GET", "/api/v1/nodes/" + quote(name, safe=""), headers=headers)
        reply = connection.getresponse()
        if reply.status == 404:
            return {}
        if reply.status != 200:
            raise HTTPException(f"node {name}: {reply.status} {reply.reason}")
        return dict(json.load(reply)["metadata"].get("labels", {}))
    finally:
        connection.close()


def admit(request: Json, keys: list[str]) -> Json:
    """The API server copies a Binding's annotations to its pod. A pod that names its node gets no Binding."""
    subject = request["object"]
    is_binding = subject["kind"] == "Binding"
    labels = node_labels(subject["target"]["name"] if is_binding else subject["spec"]["nodeName"])
    response = {"uid": request["uid"], "allowed": True}
    if copied := {key: labels[key] for key in keys if key in labels}:
        annotations = (subject["metadata"].get("annotations") or {}) | copied
        patch = json.dumps([{"op": "add", "path": "/metadata/annotations", "value": annotations}])
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self) -> None:
        self.reply({"ready": True})

    def do_POST(self) -> None:
        try:
            length = int(self.headers["Content-Length"])
            if not 0 < length <= MAX_BODY:
                raise ValueError(f"a body of {length} bytes")
            review = admit(json.loads(self.rfile.read(length))["request"], sys.argv[1:])
        except (OSError, HTTPException) as error:
            # An error, unlike a denial, leaves the outcome to the failurePolicy.
            self.log_error("cannot read the node: %r", error)
            self.send_error(502, "cannot read the node")
        except (AttributeError, KeyError, TypeError, ValueError):
            self.send_error(400, "not a review of a Binding or of a pod with a node")
        else:
            self.reply(review)

    def reply(self, content: Json) -> None:
        body = json.dumps(content).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    # Process 1 ignores a signal that has no handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
    server = Server(("", 8443), Handler)
    # Each handshake is left to its request's thread, so that a slow client holds up no other.
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()


if __name__ == "__main__":
    main()

"""The hosts of model files on loopback: the Hugging Face hub, ModelScope, and a CDN.

Large files are redirected to the CDN, which has another origin and must receive no credentials.
"""

import hashlib
import json
import re
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, quote, unquote, urlsplit

from tests.fakes.servers import serve_http

TOKEN = "hf_0123456789abcdef"
LFS_MIN_BYTES = 200


def compute_blob_id(content):
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


def compute_sha256(content):
    return hashlib.sha256(content).hexdigest()


class ModelHosts:
    """`faults` lists, by a file's base name, how its next GET requests are answered.

    A fault is an HTTP status, or a string that `_Handler.send_content` handles.
    """

    def __init__(self):
        self.hub = {}  # files by name, by repository
        self.modelscope = {}
        self.cdn = {}  # content by path
        self.gated = set()  # repositories whose files need TOKEN
        self.faults = defaultdict(list)
        self.transfers = []  # the base name and the Range header of each GET of a file's content
        self.proxy_requests = []  # the URL and Proxy-Authorization of each request as a proxy
        self.violations = []
        self.url = self.cdn_url = ""

    def get_commit(self, repository):
        return compute_blob_id(repr(self.hub[repository]).encode())

    def publish_file(self, path, content):
        self.cdn[path] = content
        return f"{self.cdn_url}/cdn/{quote(path)}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.hosts = self.server.protocol
        url = urlsplit(self.path)
        if url.scheme:
            self.hosts.proxy_requests.append((self.path, self.headers["Proxy-Authorization"]))
        self.query = {name: value for name, [value] in parse_qs(url.query).items()}
        routes = {
            "/api/models/([^/]+/[^/]+)(?:/revision/(.+))?": self.send_hub_listing,
            "/api/v1/models/([^/]+/[^/]+)/repo/files": self.send_modelscope_listing,
            "/api/v1/models/([^/]+/[^/]+)/repo": self.send_modelscope_file,
            "/cdn/(.+)": self.send_cdn_file,
            "/([^/]+/[^/]+)/resolve/([^/]+)/(.+)": self.send_hub_file,
        }
        for pattern, send_response in routes.items():
            if match := re.fullmatch(pattern, unquote(url.path)):
                try:
                    return send_response(*match.groups())
                except KeyError:
                    break
        self.send_body(404)

    do_HEAD = do_GET

    def send_body(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body)

    def send_hub_listing(self, repository, revision):
        commit, siblings = self.hosts.get_commit(repository), []
        if revision not in (None, "main", commit):
            raise KeyError(revision)
        for name, content in self.hosts.hub[repository].items():
            sibling = {"rfilename": name}
            if self.query.get("blobs", "").lower() == "true":
                sibling |= {"size": len(content), "blobId": compute_blob_id(content)}
                if len(content) >= LFS_MIN_BYTES:
                    lfs = {"size": len(content), "sha256": compute_sha256(content)}
                    sibling |= {"blobId": "0" * 40, "lfs": lfs | {"pointerSize": 130}}
            siblings.append(sibling)
        model = {"id": repository, "sha": commit, "siblings": siblings}
        model |= {"gated": repository in self.hosts.gated and "auto"}
        self.send_body(200, json.dumps(model | {"cardData": {"license": "mit"}}).encode())

    def send_hub_file(self, repository, revision, name):
        content, commit = self.hosts.hub[repository][name], self.hosts.get_commit(repository)
        if revision not in ("main", commit):
            raise KeyError(revision)
        if repository in self.hosts.gated and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.send_body(401, headers={"X-Error-Code": "GatedRepo"})
        headers = {"X-Repo-Commit": commit}
        if len(content) < LFS_MIN_BYTES:
            return self.send_content(name, content, headers | {"ETag": compute_blob_id(content)})
        headers |= {"X-Linked-Etag": compute_sha256(content), "X-Linked-Size": len(content)}
        location = self.hosts.publish_file(f"{repository}/{name}", content)
        self.send_body(302, headers=headers | {"Location": f"{location}?signature=secret"})

    def send_modelscope_listing(self, repository):
        if self.query != {"Revision": "master", "Recursive": "True"}:
            self.hosts.violations.append(self.path)
        entries = [{"Path": "directory", "Type": "tree", "Size": 0, "Sha256": ""}]
        entries += [
            {"Path": name, "Type": "blob", "Size": len(content), "Sha256": compute_sha256(content)}
            for name, content in self.hosts.modelscope[repository].items()
        ]
        self.send_body(200, json.dumps({"Code": 200, "Data": {"Files": entries}}).encode())

    def send_modelscope_file(self, repository):
        if self.query["Revision"] != "master" or self.headers["Authorization"]:
            self.hosts.violations.append(self.path)
        name = self.query["FilePath"]
        self.send_content(name, self.hosts.modelscope[repository][name], {})

    def send_cdn_file(self, path):
        if self.headers["Authorization"]:
            self.hosts.violations.append(f"{path} was requested with credentials")
        self.send_content(path, self.hosts.cdn[path], {})

    def send_content(self, path, content, headers):
        name, range_header = path.rpartition("/")[2], self.headers["Range"]
        if self.command == "HEAD":
            return self.send_body(200, content, headers)
        self.hosts.transfers.append((name, range_header))
        fault = self.hosts.faults[name].pop(0) if self.hosts.faults[name] else None
        if isinstance(fault, int):
            return self.send_body(fault)
        if fault == "redirect":
            return self.send_body(307, headers={"Location": self.path})
        status, body = 200, content
        if range_header and fault != "ignore range":
            first, last = re.fullmatch(r"bytes=(\d+)-(\d*)", range_header).groups()
            start, end = int(first) + (fault == "wrong range"), int(last or len(content) - 1)
            if start >= len(content):
                return self.send_body(416)
            status, body = 206, content[start : end + 1]
            headers = headers | {"Content-Range": f"bytes {start}-{end}/{len(content)}"}
        if fault in ("disconnect", "stall"):
            self.close_connection = True
            headers = headers | {"Content-Length": len(body)}
        half = body[: len(body) // 2]
        bodies = {"corrupt": bytes(len(body)), "too long": body * 2}
        bodies |= dict.fromkeys(("disconnect", "stall", "too short"), half)
        self.send_body(status, bodies.get(fault, body), headers)
        if fault == "stall":
            threading.Event().wait(0.5)


@contextmanager
def serve_model_hosts():
    hosts = ModelHosts()
    with serve_http(_Handler, hosts) as hosts.url, serve_http(_Handler, hosts) as hosts.cdn_url:
        yield hosts

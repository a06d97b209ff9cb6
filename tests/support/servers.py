"""A loopback server that stands for GitHub and the Hugging Face Hub, and can throttle."""

import hashlib
import json
import re
import shutil
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from mbench.data.sources import Member
from mbench.plugins.benchmarks.koster_hale import files

API = re.compile(r"/api/models/(?P<repo>[^/]+/[^/]+)(/(?P<kind>revision|tree)/(?P<revision>.+))?")
FILE = re.compile(r"/(?P<repo>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<name>.+)")


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.revisions, self.requests = {}, {}, []
        self.throttled = lambda number: None  # or the Retry-After for this request
        self.lock = threading.Lock()

    def publish(self, repo, folder, revision="main"):
        """Returns the commit."""
        commit = _digest(folder)
        self.revisions[repo, revision] = self.revisions[repo, commit] = commit, folder
        return commit

    def publish_koster_hale(self, data, scratch):
        """Serve a data folder under the paths that its sources have."""
        with tarfile.open(scratch / "events.tar.gz", "w:gz", dereference=True) as tar:
            tar.add(data / "ds000212", files.ALL_EVENTS.name)
        self.files["/events"] = scratch / "events.tar.gz"
        self.files["/data/scenarios.csv"] = data / "koster-hale/scenarios.csv"
        for path in (data / "ds000212-difumo").iterdir():
            self.files[f"/data/upstream/ds000212/{path.name}"] = path


def koster_hale_addresses(url):
    """What to set in `files`, so that it asks the server at `url`."""
    everything = Member(f"{url}/events", files.ALL_EVENTS.name)
    return {"ALL_EVENTS": everything, "ARCHIVES_URL": url, "STORIES_URL": url}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        with server.lock:
            server.requests.append(f"{self.command} {path}")
            wait = server.throttled(len(server.requests))
        if wait is not None:
            return self.reply(429, {"Retry-After": wait} if wait else {})
        if path in server.files:
            return self.send_file(server.files[path], {})
        asked = API.fullmatch(path) or FILE.fullmatch(path)
        found = asked and server.revisions.get((asked["repo"], asked["revision"] or "main"))
        if not found:
            return self.reply(404, {"X-Error-Code": "RepoNotFound"})
        commit, folder = found
        if asked.re is FILE:
            file = folder / asked["name"]
            return self.send_file(file, {"X-Repo-Commit": commit, "ETag": _digest(file)})
        listed = [
            {"type": "file", "path": p.name, "rfilename": p.name, "oid": _digest(p)}
            | {"size": p.stat().st_size}
            for p in folder.iterdir()
        ]
        about = {"id": asked["repo"], "sha": commit, "siblings": listed}
        return self.reply(200, {}, json.dumps(listed if asked["kind"] == "tree" else about))

    do_HEAD = do_GET

    def reply(self, status, headers, body=""):
        self.send_response(status)
        for key, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def send_file(self, path, headers):
        self.reply(200, headers | {"Content-Length": path.stat().st_size})
        if self.command == "GET":
            with path.open("rb") as file:
                shutil.copyfileobj(file, self.wfile)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def _digest(path):
    return hashlib.sha1(str(path).encode()).hexdigest()

import hashlib
import io
import tarfile
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from mbench import MbenchError, Source
from mbench.data.sources import Member, fetch
from mbench.data.throttling import Throttle

CONTENT = b"the whole file\n" * 100


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def whole(path):
    if path.read_bytes() != CONTENT:
        raise MbenchError("not whole")


@pytest.fixture
def server(monkeypatch):
    """Each request gets the next of `replies`: a body, a status, (body, length) or Retry-After."""
    replies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = replies.pop(0)
            if isinstance(reply, int):
                return self.send_error(reply)
            if isinstance(reply, str):
                self.send_response(429)
                self.send_header("Retry-After", reply)
                return self.end_headers()
            body, length = reply if isinstance(reply, tuple) else (reply, len(reply))
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            return self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.delenv("MBENCH_OFFLINE")
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{http.server_port}/file", replies=replies)
        http.shutdown()


@pytest.mark.parametrize("guard", [{"sha256": sha256(CONTENT)}, {"check": whole}])
@pytest.mark.parametrize("failure", [503, (CONTENT[:9], len(CONTENT)), b"<html>Log in</html>"])
def test_a_failed_download_is_retried_and_never_kept(guard, failure, server, tmp_path):
    source = Source("set/file", server.url, **guard)
    server.replies.extend([failure] * 3)
    with pytest.raises(MbenchError, match=f"download failed.*Get {server.url}"):
        source.fetch()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    server.replies.extend([failure, CONTENT])
    assert source.fetch().read_bytes() == CONTENT
    assert (source.fetch().exists(), source.state(), server.replies) == (True, "present", [])


@pytest.fixture
def waits(monkeypatch):
    """The pauses that a download takes, in seconds, without taking them."""
    taken, start = [], Throttle.__init__

    def start_hurried(throttle):
        start(throttle)
        throttle.stopped.wait = lambda seconds: seconds > 0 and taken.append(round(seconds))

    monkeypatch.setattr(Throttle, "__init__", start_hurried)
    return taken


def test_a_server_that_throttles_is_waited_for_as_long_as_it_asks(server, waits, caplog):
    server.replies.extend(["7", 429, "soon", formatdate(time.time() + 300, usegmt=True), CONTENT])
    assert Source("set/file", server.url, sha256(CONTENT)).fetch().read_bytes() == CONTENT
    assert waits == pytest.approx([7, 30, 60, 300], abs=2)
    assert "asks for fewer requests. Waiting 7 s." in caplog.text


@pytest.mark.parametrize("refusals", [["86400"], [429] * 8])
def test_a_download_that_is_refused_for_long_resumes_later(refusals, server, waits, monkeypatch):
    monkeypatch.setattr("mbench.data.downloads.CONNECTIONS", 1)
    sources = [Source(name, f"{server.url}/{name}", check=whole) for name in "ab"]
    server.replies.extend([CONTENT, *refusals])
    with pytest.raises(MbenchError, match="Try again in .* the same command resumes"):
        fetch(sources)
    server.replies.append(CONTENT)
    assert [path.read_bytes() for path in fetch(sources)] == [CONTENT] * 2


def test_a_file_that_came_alone_is_not_fetched_again_from_an_archive(server):
    server.replies.append(CONTENT)
    alone = Source("set/file", server.url).fetch()
    assert Source("set/file", server.url, also_in=Member(f"{server.url}.tar", "f")).fetch() == alone


def test_a_download_that_rotted_is_replaced(server):
    source = Source("set/file", server.url, sha256(CONTENT))
    server.replies.extend([CONTENT, CONTENT])
    source.fetch().write_bytes(b"rot")
    assert source.state() == "damaged"
    assert source.fetch().read_bytes() == CONTENT


def test_members_come_from_one_download_of_their_archive(server):
    packed, members = io.BytesIO(), {"set/a": b"first", "set/b": b"second"}
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    server.replies.append(packed.getvalue())
    digest = sha256(packed.getvalue())
    sources = [Source(name, server.url, sha256(c), name, digest) for name, c in members.items()]
    assert [path.read_bytes() for path in fetch(sources)] == list(members.values())
    with pytest.raises(MbenchError, match="no sound set/c"):
        Source("set/c", server.url, None, "set/c", digest).fetch()


def test_own_files_come_first_and_offline_asks_for_them(server, tmp_path, monkeypatch):
    source, own = Source("set/file", server.url, sha256(CONTENT)), tmp_path / "data/set/file"
    server.replies.append(CONTENT)
    monkeypatch.setenv("MBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("MBENCH_OFFLINE", "1")
    with pytest.raises(MbenchError, match=f"Get {server.url} and save it as {own}"):
        source.fetch()
    monkeypatch.delenv("MBENCH_OFFLINE")
    own.parent.mkdir(parents=True)
    own.write_bytes(CONTENT)
    assert source.fetch() == own
    own.write_bytes(b"edited")
    with pytest.raises(MbenchError, match="damaged or altered"):
        source.fetch()
    assert (own.read_bytes(), server.replies) == (b"edited", [CONTENT])

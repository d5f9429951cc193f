import hashlib
import http.server
import os
import threading

import pytest

from adaloc.errors import InputError, UnavailableError
from adaloc.sources import downloads

CONTENT = b"hello\n"
CHECKSUMS = {
    "a.mat": f"sha256:{hashlib.sha256(CONTENT).hexdigest()}",
    "b.csv": "git:ce013625030ba8dba906f756967f9e9ca394464a",  # from `git hash-object`
}


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """The (status, body) pairs that a loopback server gives in turn. The data folder is empty."""
    queue = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = queue.pop(0)
            self.send_response(status)
            self.send_header("Retry-After", "3600")
            self.end_headers()
            self.wfile.write(body)

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("ADALOC_MIRROR", address)
    monkeypatch.setenv("ADALOC_DATA", str(tmp_path / "data"))
    monkeypatch.delenv("ADALOC_OFFLINE")
    monkeypatch.setattr(downloads, "registry", lambda: {n: (c, address) for n, c in CHECKSUMS.items()})
    monkeypatch.setattr(downloads, "LONGEST_WAIT", 0.01)
    yield queue
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", CHECKSUMS)
def test_a_file_is_downloaded_once_for_all_who_share_the_folder(answers, name):
    answers.append((200, CONTENT))
    before = os.umask(0o022)
    try:
        path = downloads.fetch(name)
    finally:
        os.umask(before)
    assert downloads.fetch(name) == path and path.read_bytes() == CONTENT
    assert path.stat().st_mode & 0o044 == 0o044


def test_a_busy_server_is_asked_again(answers):
    answers += [(429, b""), (503, b""), (200, CONTENT)]
    assert downloads.fetch("a.mat").read_bytes() == CONTENT


@pytest.mark.parametrize("name", CHECKSUMS)
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([(404, b"")], "404 Not Found"),
        ([(429, b"")] * 5, "429 Too Many Requests"),
        ([(200, b"\n<!DOCTYPE html><p>Accept the terms")], "sign-in"),
        ([(200, CONTENT[:3])], "arrived damaged"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing_behind(answers, tmp_path, name, given, message):
    answers += given
    with pytest.raises(UnavailableError, match=message):
        downloads.fetch(name)
    assert not answers and not list((tmp_path / "data").iterdir())


def test_a_mistyped_mirror_is_not_called_damage(answers, monkeypatch):
    monkeypatch.setenv("ADALOC_MIRROR", os.environ["ADALOC_MIRROR"].removeprefix("http://"))
    with pytest.raises(UnavailableError, match="Could not download"):
        downloads.fetch("a.mat")


@pytest.mark.parametrize("name", CHECKSUMS)
def test_another_file_of_the_same_name_is_neither_used_nor_overwritten(answers, tmp_path, name):
    own = tmp_path / "data" / name
    own.parent.mkdir()
    own.write_bytes(b"mine")
    with pytest.raises(InputError, match="checksum differs"):
        downloads.fetch(name)
    assert own.read_bytes() == b"mine"


def test_a_folder_that_cannot_be_written_is_named_before_any_download(answers, tmp_path):
    (tmp_path / "data").write_text("a file")
    with pytest.raises(UnavailableError, match="writable folder"):
        downloads.fetch("a.mat")

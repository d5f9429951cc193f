"""The public files: found in the data folder, or downloaded into it, and checked either way."""

import hashlib
import os
from functools import cache
from pathlib import Path

from adaloc.errors import InputError, UnavailableError
from adaloc.export import replacing
from adaloc.folders import SHIPPED, data_folder

RETRIES, LONGEST_WAIT, TIMEOUT = 4, 60, 30  # times; s before a retry; s of silence
BUSY = (429, 500, 502, 503, 504)  # status codes that are worth a retry


@cache
def registry() -> dict[str, tuple[str, str]]:
    """Each file's checksum, as `sha256:...` or as a git blob's `git:...`, and its address."""
    rows = (line.split() for line in (SHIPPED / "data" / "registry.txt").read_text("utf-8").splitlines())
    return {name: (checksum, url) for name, checksum, url in rows}


def fetch(name: str) -> Path:
    """The path of a registered file. `ADALOC_MIRROR` names another server, and `ADALOC_OFFLINE=1` none."""
    checksum, url = registry()[name]
    path = data_folder() / name
    if path.exists():
        if not _matches(path.read_bytes(), checksum):
            raise InputError(
                f"{path} is damaged or is another file: its checksum differs. Move it away, and run again."
            )
        return path
    if os.environ.get("ADALOC_OFFLINE") == "1":
        raise UnavailableError(f"{name} is not in the data folder, and ADALOC_OFFLINE=1 forbids downloads.")
    if mirror := os.environ.get("ADALOC_MIRROR"):
        url = f"{mirror.rstrip('/')}/{name}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_bytes(_download(name, url, checksum))
    except OSError as error:
        raise UnavailableError(
            f"{name} cannot be saved in {path.parent} ({error.strerror}). "
            "Point ADALOC_DATA at a writable folder."
        ) from None
    return path


def _matches(content: bytes, checksum: str) -> bool:
    if checksum.startswith("git:"):
        return checksum == "git:" + hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    return checksum == "sha256:" + hashlib.sha256(content).hexdigest()


def _download(name: str, url: str, checksum: str) -> bytes:
    import requests
    from tqdm import tqdm
    from urllib3 import Retry

    advice = f"Check the network, or save {url} as {name} in the data folder (ADALOC_DATA)."
    retry = Retry(
        RETRIES,
        connect=0,
        read=1,
        status_forcelist=BUSY,
        backoff_factor=1,
        retry_after_max=LONGEST_WAIT,
        raise_on_status=False,
    )
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
            response = session.get(url, timeout=TIMEOUT, stream=True)
            if not response.ok:
                status = f"{response.status_code} {response.reason}"
                raise UnavailableError(f"Could not download {name}: the server answered {status}. {advice}")
            kilobytes = tqdm(response.iter_content(1000), name, unit=" kB", leave=False, disable=None)
            content = b"".join(kilobytes)
    except requests.RequestException as error:
        raise UnavailableError(f"Could not download {name} ({type(error).__name__}). {advice}") from None
    if _matches(content, checksum):
        return content
    if content.lstrip().startswith(b"<"):  # as no registered file does
        raise UnavailableError(
            f"A web page arrived in place of {name}: the network may need a sign-in. {advice}"
        )
    raise UnavailableError(f"{name} arrived damaged from {url}: its checksum differs. Try again.")

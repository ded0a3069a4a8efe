"""This module starts and stops SeaweedFS and its link, and points every client at them alone."""

import importlib.util
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path
from unittest import mock

import numpy as np

from loaderbench.common.errors import UserError
from loaderbench.system.keeper import supervised
from loaderbench.system.ports import LOOPBACK, reserved_port
from loaderbench.system.store import BUCKET, TRAFFIC_VARIABLE, object_name

START_S = 90
VOLUMES = 7
"""The bucket gets this many volumes, as many as SeaweedFS would give it by itself."""
SERVICES = ("master", "volume", "filer", "s3")
FOREIGN_SETTINGS = ("AWS_", "FSSPEC_", "BOTO_", "WEED_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


def _program() -> str | None:
    return shutil.which("weed", path=sysconfig.get_path("scripts")) or shutil.which("weed")


def missing() -> str:
    """Return why no server can be started, with the command that mends that, or ''."""
    if not _program():
        return "SeaweedFS is not installed: conda install -c conda-forge seaweedfs"
    return "" if importlib.util.find_spec("s3fs") else "s3fs is not installed: pip install s3fs"


def _environment(folder: Path, port: int) -> dict[str, str]:
    """Return the environment variables that lead S3 clients to the local server.

    They hold no key, profile, proxy or endpoint of the user's, and allow no look-up of any.
    """
    kept = {k: v for k, v in os.environ.items() if not k.upper().startswith(FOREIGN_SETTINGS)}
    return kept | {
        "AWS_ACCESS_KEY_ID": "loaderbench",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "FSSPEC_CONFIG_DIR": str(folder / "no-settings"),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HOME": str(folder / "hugging-face"),
        "LITDATA_DISABLE_VERSION_CHECK": "1",
        TRAFFIC_VARIABLE: str(folder / "traffic"),
    }


def _weed_command(folder: Path, ports: dict[str, int]) -> list[str]:
    secret, name = os.environ["AWS_SECRET_ACCESS_KEY"], os.environ["AWS_ACCESS_KEY_ID"]
    keys = [{"accessKey": name, "secretKey": secret}]
    identity = {"name": name, "credentials": keys, "actions": ["Admin"]}
    (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
    options = {
        "dir": folder,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "s3": "true",
        "s3.config": folder / "keys.json",
        "s3.port.iceberg": 0,
        "s3.localSocket": "s3.sock",
        "filer.localSocket": "filer.sock",
        "master.telemetry": "false",
        "master.raftHashicorp": "true",
        "master.electionTimeout": "200ms",
        "master.heartbeatInterval": "50ms",
        "master.volumeSizeLimitMB": 30_000,
        "volume.max": 64,
        "volume.minFreeSpace": "1MiB",
        **ports,
    }
    return [str(_program()), "server", *(f"-{key}={value}" for key, value in options.items())]


def _listens(port: int) -> bool:
    socket.create_connection((LOOPBACK, port), timeout=1).close()
    return True


def _made_volumes(master_port: int) -> bool:
    """Ask the SeaweedFS master to make the bucket's volumes, and return whether it did.

    The master answers once it has made them all, and only then does it take uploads.

    Left to itself, it makes the first volume for the first upload, and then refuses every other
    until it has run for 15 s. That is about as long as an S3 client goes on trying.
    """
    with closing(HTTPConnection(LOOPBACK, master_port, timeout=START_S)) as master:
        master.request("GET", f"/vol/grow?collection={BUCKET}&count={VOLUMES}")
        return master.getresponse().status == HTTPStatus.OK


def _await(ready: Callable[[], bool], process: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + START_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            if ready():
                return
        time.sleep(0.05)
    raise ConnectionError("it does not answer")


def _upload(port: int, paths: Sequence[str]) -> None:
    import s3fs

    storage = s3fs.S3FileSystem(endpoint_url=f"http://{LOOPBACK}:{port}", skip_instance_cache=True)
    storage.mkdir(BUCKET)
    for start in range(0, len(paths), 64):
        part = enumerate(paths[start : start + 64], start)
        storage.pipe({f"{BUCKET}/{object_name(n, p)}": Path(p).read_bytes() for n, p in part})


@contextmanager
def serving(
    paths: Sequence[str], latency_ms: float, mb_per_s: float, scratch_root: Path
) -> Iterator[None]:
    """Serve these files as S3 objects, and point every S3 client at them, inside the block."""
    import fsspec

    folder = Path(tempfile.mkdtemp(dir=scratch_root))
    np.zeros(2, np.int64).tofile(folder / "traffic")
    link_port = reserved_port()
    names = [f"{service}.port{kind}" for service in SERVICES for kind in ("", ".grpc")]
    ports = {name: reserved_port() for name in names}
    link = [sys.executable, "-m", f"{__package__}.link", link_port, ports["s3.port"]]
    link += [latency_ms, mb_per_s, folder / "traffic"]
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _environment(folder, link_port), True))
        stack.enter_context(mock.patch.dict(fsspec.config.conf, clear=True))  # read on import
        for service in SERVICES:  # SeaweedFS has no option to put these elsewhere
            left_behind = Path(
                f"/tmp/seaweedfs-{service}-grpc-{ports[f'{service}.port.grpc']}.sock"
            )
            stack.callback(left_behind.unlink, missing_ok=True)
        # It stays readable after a server that died has taken the folder with it.
        log = stack.enter_context((folder / "log").open("a+", errors="replace"))
        quiet = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "cwd": folder}
        weed = supervised(_weed_command(folder, ports), remove=folder, own_temporary=True, **quiet)
        server = stack.enter_context(weed)
        relay = supervised(list(map(str, link)), remove=None, own_temporary=False, **quiet)
        try:
            _await(lambda: _listens(ports["s3.port"]), server)
            _await(lambda: _listens(link_port), stack.enter_context(relay))
            _await(lambda: _made_volumes(ports["master.port"]), server)
            _upload(ports["s3.port"], paths)
        except OSError as error:
            log.seek(0)
            last_words = "".join(log.read().strip().splitlines()[-1:])
            raise UserError(f"the S3 server failed ({error}). Its log ends: {last_words}") from None
        yield

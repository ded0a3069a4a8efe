"""The comparison `remote`, against a real S3 server that these tests start on the loopback."""

import os
import select
import socket
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from support import build, consume, measured, started_by_this_test
from torch.utils.data import DataLoader

from loaderbench import workloads
from loaderbench.common.errors import UserError
from loaderbench.contract import Unsupported
from loaderbench.suite import catalog
from loaderbench.system import store
from loaderbench.system.ports import reserved_port
from loaderbench.system.store import server
from loaderbench.workloads import cache
from loaderbench.workloads.base import Manifest

pytestmark = pytest.mark.skipif(
    bool(server.missing()) and not os.environ.get("CI"), reason=server.missing()
)
ITEMS, LATENCY_S = 18, 0.01


@pytest.fixture
def folder():
    return cache.generated(workloads.get("remote"), "", ITEMS)


@pytest.fixture
def nothing_else_is_asked(monkeypatch):
    """The user's own endpoint and proxy are a socket of this test's, which must stay silent."""
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        for name in ("AWS_ENDPOINT_URL_S3", "FSSPEC_S3_ENDPOINT_URL", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{theirs.getsockname()[1]}")
        monkeypatch.setenv("AWS_PROFILE", "production")
        yield
        assert select.select([theirs], [], [], 0)[0] == []


@pytest.mark.filterwarnings("ignore")
def test_every_strategy_reads_the_right_photos_from_the_server(folder, nothing_else_is_asked):
    from loaderbench.kit import DataError, remote

    paths = [str(folder / path) for path in Manifest.load(folder).paths]
    second_epoch = {}
    with server.serving(paths, 1000 * LATENCY_S, 0, Path().absolute()):
        for name, strategy in catalog.strategies("remote").items():
            assert strategy.missing() == "" or not os.environ.get("CI")
            if not strategy.missing():
                loader, checker = build("remote", name, folder, workers=0)
                consume(loader, checker, [False])
                before = store.traffic()
                consume(loader, checker, [True])
                second_epoch[name] = store.traffic() - before
                assert checker.mean_error <= 2, name
        urls, _ = remote.find_remote_images(f"s3://{store.BUCKET}/photos")
        began = time.monotonic()
        assert remote.download(urls[3]) == Path(paths[3]).read_bytes()
        assert time.monotonic() - began >= LATENCY_S
        with pytest.raises(DataError, match=r"gone\.jpg: "):
            remote.download_together([urls[0], f"s3://{store.BUCKET}/gone.jpg"])
        with pytest.raises(DataError, match="nowhere: it does not exist"):
            remote.find_remote_images(f"s3://{store.BUCKET}/nowhere")
        log = Path(os.environ[store.TRAFFIC_VARIABLE]).with_name("log").read_text()
        assert "upload failed" not in log  # which a client's retries can hide
    requests = {name: traffic[0] for name, traffic in second_epoch.items()}
    assert (requests["objects"], requests["many-in-flight"], requests["kit"]) == (ITEMS, ITEMS, 16)
    assert [requests[name] for name in ("local-cache", "local-disk", "webdataset")] == [0, 0, 0]
    assert second_epoch["objects"][1] == pytest.approx(Manifest.load(folder).payload_bytes, 0.02)
    assert os.environ["AWS_PROFILE"] == "production"


def test_a_run_counts_requests_and_stops_its_server(nothing_else_is_asked):
    options = {"workers": 2, "items": ITEMS, "batch_size": 4, "seconds": 0, "cache": "warm"}
    row = measured("remote", strategy="kit", **options)["kit"]
    assert (row["status"], row["requests"]) == ("ok", 16), row["reason"]
    assert row["downloaded_bytes"] > ITEMS * 50_000
    assert not started_by_this_test()


def test_without_a_server_nothing_is_asked_of_any_other(folder, monkeypatch):
    with pytest.raises(Unsupported, match="own server"):
        build("remote", "objects", folder)
    monkeypatch.setattr(server, "_program", lambda: None)
    row = measured("remote", strategy="kit")["kit"]
    assert row["status"] == "skipped"
    assert "conda install -c conda-forge seaweedfs" in row["reason"]


def test_a_server_that_does_not_start_is_quoted(monkeypatch):
    Path("weed").write_text("#!/bin/sh\necho starting\necho no space left on device\nexit 1\n")
    Path("weed").chmod(0o755)
    monkeypatch.setattr(server, "_program", lambda: str(Path("weed").absolute()))
    with pytest.raises(UserError, match=r"S3 server.*: no space left on device$"):
        server.serving([], 0, 0, Path().absolute()).__enter__()
    assert not started_by_this_test()


def test_a_reserved_port_goes_to_nobody_else_and_can_be_bound():
    reserved = [reserved_port() for _ in range(50)]
    for _ in range(2000):  # without the reservation, about 14 of these would be one of them
        with socket.create_server(("127.0.0.1", 0)) as other:
            assert other.getsockname()[1] not in reserved
    socket.create_server(("127.0.0.1", reserved[0])).close()


def test_a_worker_stacks_photos_outside_its_heap(folder):
    from loaderbench.kit import remote

    def collate(photos):
        pictures, labels = remote.decode_batch(photos)
        return pictures.is_shared(), tuple(pictures.shape), labels.tolist()

    paths = Manifest.load(folder).paths[:2]
    photos = [((folder / path).read_bytes(), label, path) for label, path in enumerate(paths)]
    options = {"num_workers": 1, "collate_fn": collate, "multiprocessing_context": "fork"}
    assert list(DataLoader(photos, 2, **options)) == [(True, (2, 3, 224, 224), [0, 1])]


def test_a_client_is_given_the_endpoint_and_a_connection_for_each_request(monkeypatch):
    from loaderbench.kit import remote

    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    storage, _ = remote._storage("s3://bucket/photo.jpg")  # which connects only when it is used
    assert storage.endpoint_url == "http://127.0.0.1:9"
    assert storage.config_kwargs["max_pool_connections"] >= 64


def test_any_rank_writes_the_shards_for_its_own_disk_with_no_barrier(monkeypatch):
    from loaderbench.kit import remote

    monkeypatch.setattr(remote, "is_distributed", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda: 9)
    url = remote.uploaded("shards", "one", ["a"], np.zeros(1), lambda to: (to / "0.tar").touch())
    assert Path(url.removeprefix("file://"), "0.tar").exists()

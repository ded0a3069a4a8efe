"""The comparison `ranks`, under real torchrun."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND, TINY, TINY_SETTINGS, cli, measured, sets, started_by_this_test

from loaderbench.system.ports import reserved_port

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="one copy per node needs /proc")


def test_one_copy_per_node_and_each_sample_once(faulty):
    found = measured(
        "ranks", strategy="shared-per-node,unsplit", workers=0, items=32_769, seconds=0
    )
    shared = found["shared-per-node"]
    assert (shared["status"], shared["params"]["ranks"]) == ("ok", 2)
    assert shared["shared_bytes"] == pytest.approx(shared["payload_bytes"], rel=0.05)
    assert found["unsplit"]["status"] == "wrong"
    assert "duplicated" in found["unsplit"]["reason"]
    assert not started_by_this_test()


def test_the_same_command_on_two_nodes():
    port = str(reserved_port())
    options = [*TINY, *sets(strategy="shared-per-node", nodes=2, ranks=1, workers=1)]
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    nodes = []
    for node in "01":
        Path(node).mkdir()
        own = {"NODE_RANK": node, "LOADERBENCH_CACHE": str(Path(node, "cache").absolute())}
        command = [*COMMAND, "run", "ranks", *options, "--json", "out.json"]
        nodes.append(subprocess.Popen(command, cwd=node, env=os.environ | meeting | own))
    assert [node.wait(300) for node in nodes] == [0, 0]
    [first], [second] = (json.loads(Path(n, "out.json").read_text())["rows"] for n in "01")
    assert (first["status"], second["status"]) == ("ok", "ok")
    assert first["samples_per_s"] == second["samples_per_s"]
    assert min(first["shared_bytes"], second["shared_bytes"]) >= first["payload_bytes"]


def test_what_cannot_be_split_says_why():
    assert "MASTER_ADDR" in cli("run", "ranks", *sets(nodes=2), code=2).stderr
    row = measured("metadata", **TINY_SETTINGS, strategy="list", workers=0, ranks=2)["list"]
    assert (row["status"], "does not split" in row["reason"]) == ("skipped", True)

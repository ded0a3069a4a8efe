"""`loaderbench.run`, `loaderbench.read_results` and `--version`."""

import importlib.metadata

import pytest
from support import cli

import loaderbench
from loaderbench.common.errors import UserError


@pytest.mark.filterwarnings("ignore")
def test_a_run_gives_a_dataframe_and_its_stored_rows_are_the_same():
    frame = loaderbench.run(
        "metadata", strategy="list", workers=0, batch_size=[16, 32], items=256, seconds=0
    )
    assert frame[["strategy", "batch_size", "status"]].to_numpy().tolist() == [
        ["list", 16, "ok"],
        ["list", 32, "ok"],
    ]
    assert (frame.samples_per_s_low < frame.samples_per_s).all()
    assert frame.attrs["answers"][0]["answer"].startswith(
        "Only “A Python list” with num_workers=0 is"
    )
    assert loaderbench.read_results("results")[frame.columns].equals(frame)


def test_bad_input_raises_what_the_command_would_print():
    with pytest.raises(UserError, match=r"^there is no comparison '--size'"):
        loaderbench.run("--size")
    with pytest.raises(UserError, match="invalid choice: 'huge'"):
        loaderbench.run("images", size="huge")
    with pytest.raises(UserError, match="gone: no such folder"):
        loaderbench.read_results("gone")


def test_version():
    assert cli("--version").stdout == f"loaderbench {importlib.metadata.version('loaderbench')}\n"

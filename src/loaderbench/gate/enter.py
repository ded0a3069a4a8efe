"""`python -m loaderbench.gate.enter SIDE.json FOLDER COMMAND...` runs a command as one side.

FOLDER is the trial's own, which it may write to.
"""

import json
import os
import site
import sys
import tempfile
from pathlib import Path

from loaderbench.gate import landlock
from loaderbench.gate.side import SIDE_VARIABLE, Side


def main(file: str, trials_folder: str, *command: str) -> None:
    side = Side.load(file)
    given = [side.folder, trials_folder, tempfile.gettempdir(), "/dev", "/proc", *side.writable]
    writable = list(map(os.path.realpath, given))
    searched = [str(Path(__file__).with_name("inject")), os.environ.get("PYTHONPATH")]
    environment = os.environ | {
        **{name: side.mirrored(path) for name, path in side.moved_variables().items()},
        SIDE_VARIABLE: json.dumps([file, writable]),
        "PYTHONPATH": os.pathsep.join(filter(None, searched)),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    if side.is_confined:
        landlock.confine(writable, side.unreadable)
    os.execve(command[0], command, environment)


if __name__ == "__main__":
    main(*sys.argv[1:])

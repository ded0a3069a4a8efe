"""Installs a wheel of loaderbench, on free-threaded Python without OpenCV, which has none there."""

import subprocess
import sys
import sysconfig
from importlib.metadata import requires

install = [sys.executable, "-m", "pip", "install"]
subprocess.run([*install, "--no-deps", sys.argv[1]], check=True)
needed = [line for line in requires("loaderbench") or [] if "extra ==" not in line]
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    needed = [line for line in needed if not line.startswith("opencv")]
subprocess.run([*install, *needed], check=True)

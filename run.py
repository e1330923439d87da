"""Run Python in the project's locked environment, which the first call sets up.

python3 run.py vignettes/breeding_birds.py
python3 run.py -m pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

project = Path(__file__).resolve().parent
programs = project / ".uv" / ("Scripts" if os.name == "nt" else "bin")
if not any(programs.glob("uv*")):
    venv.create(programs.parent, with_pip=True)
    subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", "uv"], check=True)

# A script needs only the package. A module, such as pytest or ruff, needs the tools too.
tools = [] if sys.argv[1:2] == ["-m"] else ["--no-dev"]
command = [programs / "uv", "run", "--project", project, "--frozen", *tools]
sys.exit(subprocess.run([*command, "--python", sys.executable, "python", *sys.argv[1:]]).returncode)

"""Time the agents, environments and commands: `python -m benchmarks [PART...]`.

All runs on simulated data and one thread. It prints Markdown.
"""

import os
import sys

os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")  # before NumPy loads

from benchmarks import commands, live, speed

PARTS = {
    "trial": speed.against_dense,
    "peers": speed.against_peers,
    "steps": speed.steps,
    "retention": speed.retention,
    "candidates": speed.candidates,
    "agents": speed.agents,
    "interfaces": speed.interfaces,
    "long": speed.long_runs,
    "release": commands.beside_the_release,
    "commands": commands.command_lines,
}
# These need real tables or take long, so they run only when they are named.
ON_REQUEST = {"live": live.speed, "live-scale": live.scale, "slider": live.slider}

if set(sys.argv[1:]) - set(PARTS | ON_REQUEST):
    sys.exit(f"the parts are: {', '.join(PARTS | ON_REQUEST)}")
for name in sys.argv[1:] or PARTS:
    (PARTS | ON_REQUEST)[name]()

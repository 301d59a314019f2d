"""A launcher builds its server, and then hands its standard streams to another program."""

import os
import sys

from suite import instrument

STOCK = {"stdout": ["on stdout"], "environment": {}}

instrument()
script = """
import subprocess
subprocess.run(["env", "-0"], stdout=open("environment", "w"))
print("on stdout")
"""
os.execv(sys.executable, [sys.executable, "-c", script])

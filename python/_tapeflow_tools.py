"""Starts the tools that the package holds. It lies outside it, so as not to import NumPy."""

import os
import signal
import sys
from importlib.util import find_spec


def main() -> None:
    package = find_spec("tapeflow")
    assert package and package.origin
    name = os.path.basename(sys.argv[0])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the tool would too
    os.execv(os.path.join(os.path.dirname(package.origin), "bin", name), [name, *sys.argv[1:]])

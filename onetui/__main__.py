"""Sets the process up, before the slow imports that depend on it."""

import gc
import os
import signal
import sys


def start() -> int:
    gc.set_threshold(50_000)  # imports and graphs are many lasting objects; rescanning them is slow
    sys.setswitchinterval(0.001)  # so that a key does not wait long for a working thread
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a pool that we never use
    try:
        from onetui.cli import main
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return main()


if __name__ == "__main__":
    sys.exit(start())

import os
import pty
import subprocess
import sys

import pytest

from support.commanding import SHAPES


@pytest.mark.parametrize("is_drawing", [False, True])
def test_the_tui_exits_when_its_terminal_goes_away(is_drawing):
    terminal, device = pty.openpty()
    # In a session of its own with no controlling terminal, it gets no SIGHUP.
    process = subprocess.Popen(
        [sys.executable, "-m", "onetui", SHAPES],
        stdin=device,
        stdout=device,
        stderr=device,
        start_new_session=True,
    )
    os.close(device)
    try:
        shown = b""
        while b"conv_2d" not in shown:
            shown += os.read(terminal, 1 << 16)
        if is_drawing:
            os.write(terminal, b"jk" * 200)
            os.read(terminal, 1)
        os.close(terminal)
        assert process.wait(60) == 129
    finally:
        process.kill()

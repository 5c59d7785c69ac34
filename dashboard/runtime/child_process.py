"""Runs a long computation in a low-priority child process, whose memory is freed on exit."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from specrec_core._utils.progress import report_progress, watch_progress


def run_in_child_process[Result](work: Callable[[], Result]) -> Result:
    """Return the result of the picklable `work`, and forward its progress and exceptions.

    Cancellation kills the process. `multiprocessing` is not used, because it would run the user's
    script again in the child.
    """
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as process:
        assert process.stdin and process.stdout
        try:
            pickle.dump(work, process.stdin)
            process.stdin.close()
            while (message := pickle.load(process.stdout))[0] == "progress":
                report_progress(*message[1])
        except EOFError:
            raise OSError("The child process ended early, perhaps for lack of memory.") from None
        finally:
            process.kill()
    kind, payload = message
    if kind == "error":
        raise payload
    return payload


def _run_child() -> None:
    message_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # redirect stdout to stderr, so that printed text cannot corrupt the messages

    def send_message(*message: Any) -> None:
        message_pipe.write(pickle.dumps(message))
        message_pipe.flush()

    if hasattr(os, "nice"):
        os.nice(19)
    try:
        with watch_progress(lambda *step: send_message("progress", step)):
            send_message("result", pickle.load(sys.stdin.buffer)())
    except Exception as error:
        send_message("error", error)


if __name__ == "__main__":
    _run_child()

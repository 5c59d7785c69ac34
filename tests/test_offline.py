"""ONNX Runtime's telemetry is disabled in every process."""

import os
import subprocess
import sys

# Stops at ONNX Runtime's first import, and prints the switch as ONNX Runtime would find it.
AUDIT_HOOK = """
import os, sys
def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print("telemetry off:", os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(check_import)
"""
PREDICT_WITH_NETWORK = """
import specrec_core as sr
camera = sr.load_camera("nikon_d5100", illuminant="D65")
sr.pretrained_network(camera).predict(sr.load_photograph("coffee", camera))
"""


def capture_output(script):
    environment = {name: value for name, value in os.environ.items() if "ORT_" not in name}
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    return (process.stdout + process.stderr).decode()


def test_telemetry_is_off_before_onnx_runtime_is_imported():
    assert "telemetry off: 1" in capture_output(AUDIT_HOOK + PREDICT_WITH_NETWORK)


def test_telemetry_is_off_in_child_process():
    script = f"""
from functools import partial
from specrec_dashboard.runtime.child_process import run_in_child_process
run_in_child_process(partial(exec, {AUDIT_HOOK + "import onnxruntime"!r}, {{}}))
"""
    assert "telemetry off: 1" in capture_output(script)

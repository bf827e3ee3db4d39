"""OpenVINO and ONNX Runtime report their use by default. Through us they must not."""

import sys

from helpers import SMALL, photo, run, save

# Stands in for the package that sends OpenVINO's reports, so that this test could send none even if it failed.
SENDER = "open('reported', 'w').close()\nraise ImportError"

PREDICT = """
import socket, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
from mmcamo import Predictor
for _ in range(2):
    predictor = Predictor(sys.argv[1], "cpu")
    predictor("photo.png")
print(predictor.backend.description)
"""


def test_openvinos_sender_is_never_loaded(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text(SENDER)
    save(tmp_path / "photo.png", photo())
    said = run(sys.executable, "-c", PREDICT, SMALL, cwd=tmp_path, MMCAMO_COMPILED_CACHE=str(tmp_path)).stdout
    assert "OpenVINO" in said
    assert not (tmp_path / "reported").exists()

    run(sys.executable, "-c", "import openvino", cwd=tmp_path)
    assert (tmp_path / "reported").exists(), "OpenVINO now reports in another way: see stack/telemetry.py"


def test_onnxruntimes_reports_are_off_before_it_loads(tmp_path, monkeypatch):
    """With a stand-in that says what the real one would see."""
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nprint(os.environ.get('ORT_DISABLE_TELEMETRY'))\ndef disable_telemetry_events(): print('off')"
    )
    said = run(sys.executable, "-c", "import mmcamo.inference.backends.onnx_file", cwd=tmp_path).stdout
    assert said.split() == ["1", "off"]


def test_onnxruntime_keeps_no_identifier_of_the_machine(tmp_path):
    save(tmp_path / "photo.png", photo())
    home = tmp_path / "home"
    home.mkdir()
    places = {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    said = run(sys.executable, "-c", PREDICT, SMALL.with_suffix(".onnx"), cwd=tmp_path, **places).stdout
    assert "ONNX Runtime" in said
    assert not list(home.iterdir())

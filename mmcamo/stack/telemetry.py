"""Use OpenVINO, ONNX Runtime and Hugging Face's client without the usage reports that each sends by default.

This can go when they ask first. Import the two runtimes through here alone; ruff holds us to that.
"""

import os
import sys
from importlib import import_module
from typing import Any

_OPENVINO_SENDER = "openvino_telemetry"


def turn_off_onnxruntime_reports() -> None:
    """It reads this once, as it loads. Some releases of PyTorch load it by themselves."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def import_onnxruntime() -> Any:
    turn_off_onnxruntime_reports()
    onnxruntime = import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()  # for Windows, and in case the program had loaded it already
    return onnxruntime


def import_openvino(module: str = "openvino") -> Any:
    """The sender is a package of its own. Where OpenVINO cannot import that, it takes a stub that does nothing."""
    sender = sys.modules.get(_OPENVINO_SENDER)
    sys.modules[_OPENVINO_SENDER] = None  # type: ignore[assignment]  # Python's way to make an import fail
    try:
        return import_module(module)
    finally:
        sys.modules.pop(_OPENVINO_SENDER, None)
        if sender is not None:
            sys.modules[_OPENVINO_SENDER] = sender


def turn_off_hub_reports() -> None:
    """Or each download tells the hub about the user's tools, and even reading a cached file makes a request."""
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True

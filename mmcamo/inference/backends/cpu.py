"""The fastest way to run a model on a CPU: OpenVINO if its input has one shape, and else PyTorch."""

from mmcamo.inference.backends import Backend, openvino_cache
from mmcamo.inference.backends.openvino_model import PRECISIONS
from mmcamo.model import builtin
from mmcamo.model.names import ModelName, file_of, is_built_in
from mmcamo.stack.native_types import fastest_precision
from mmcamo.stack.processors import cpu_has_int8
from mmcamo.support.console import say
from mmcamo.support.errors import UserError


def fastest_on_cpu(name: ModelName, asked_precision: str) -> Backend:
    precision = _precision(asked_precision, is_built_in(name))
    file = file_of(name)
    entry = openvino_cache.entry_for(file, precision) if file.is_file() else None
    if entry and (cached := openvino_cache.load(entry, precision)):
        if is_built_in(name):
            builtin.say_terms(str(name))
        return cached

    # Only now, since these imports take seconds.
    from mmcamo.inference.backends.openvino_compiler import NotCompiled, compile_model
    from mmcamo.inference.backends.pytorch import TorchBackend
    from mmcamo.model.file import read_model

    saved = read_model(name)
    spec = saved.described()
    if spec.predict_refusal() is None and spec.preprocess.has_one_shape and not spec.imports:
        try:
            backend = compile_model(saved, precision)
        except NotCompiled as reason:
            say(f"{name} runs in PyTorch: {reason}", "Note")
        else:
            if entry and entry == openvino_cache.entry_for(file, precision):  # training may have replaced the file
                openvino_cache.save(entry, backend)
            return backend
    return TorchBackend(saved, "cpu", asked_precision)


def _precision(asked: str, built_in: bool) -> str:
    if asked in PRECISIONS:
        return asked
    if asked != "auto":
        raise UserError(f"cannot run in {asked} on cpu", f"Use auto, {', '.join(PRECISIONS)}, or float16 on a GPU.")
    # We have measured what int8 costs only for the built-in models.
    return "int8" if built_in and cpu_has_int8() else fastest_precision("cpu")

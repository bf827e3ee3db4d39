"""The fastest way to run a model on a CPU: OpenVINO if its input has one shape, and else PyTorch."""

from pathlib import Path

from mmcamo.inference.backends import Backend, openvino_cache, openvino_graphs
from mmcamo.inference.backends.openvino_compiler import NotCompiled, compile_graph
from mmcamo.model import builtin
from mmcamo.model.names import ModelName, is_built_in
from mmcamo.stack.native_types import fastest_precision
from mmcamo.stack.processors import cpu_gains_from_int8, cpu_has_float16
from mmcamo.support.console import say
from mmcamo.support.errors import UserError


def fastest_on_cpu(name: ModelName, asked_precision: str) -> Backend:
    precision = openvino_precision(asked_precision, is_built_in(name))
    if is_built_in(name):
        return _built_in(str(name), precision, asked_precision)
    file = Path(name)
    entry = openvino_cache.entry_for(file, precision) if file.is_file() else None
    if entry and (cached := openvino_cache.load(entry, precision)):
        return cached

    # Only now, since these imports take seconds.
    from mmcamo.inference.backends.openvino_tracing import trace
    from mmcamo.inference.backends.pytorch import TorchBackend
    from mmcamo.model.file import read_model

    saved = read_model(name)
    spec = saved.described()
    if spec.predict_refusal() is None and spec.preprocess.has_one_shape and not spec.imports:
        try:
            backend = compile_graph(trace(saved), spec, saved.fingerprint(), precision)
        except NotCompiled as reason:
            say(f"{name} runs in PyTorch: {reason}", "Note")
        else:
            if entry and entry == openvino_cache.entry_for(file, precision):  # training may have replaced the file
                openvino_cache.save(entry, backend)
            return backend
    return TorchBackend(saved, "cpu", asked_precision)


def _built_in(name: str, precision: str, asked_precision: str) -> Backend:
    entry = openvino_cache.entry_for(builtin.head_file(name), precision)
    backend = openvino_cache.load(entry, precision)
    if backend is None:
        try:
            graph = openvino_graphs.load(name)
            backend = compile_graph(graph, builtin.spec_of(name), builtin.fingerprint(name), precision)
        except NotCompiled as reason:
            from mmcamo.inference.backends.pytorch import TorchBackend
            from mmcamo.model.file import read_model

            say(f"{name} runs in PyTorch: {reason}", "Note")
            return TorchBackend(read_model(name), "cpu", asked_precision)
        openvino_cache.save(entry, backend)
    builtin.say_terms(name)
    return backend


def openvino_precision(asked: str, built_in: bool) -> str:
    if asked == "auto":
        # We have measured what int8 costs only for the built-in models.
        return "int8" if built_in and cpu_gains_from_int8() else fastest_precision("cpu")
    possible = ["float32", "bfloat16", "int8"]
    if cpu_has_float16():
        possible.append("float16")
    if asked not in possible:
        raise UserError(f"cannot run in {asked} on cpu", f"Use auto, {', '.join(possible)}.")
    return asked

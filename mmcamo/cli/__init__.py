"""Argument parsing and printing. Each command imports what it needs only when it runs, so that help is instant."""

import argparse
import io
import sys
from collections.abc import Sequence

from mmcamo import __version__
from mmcamo.cli import datasets, models, predict, runs, scores, stock, studies
from mmcamo.stack.user_modules import describe_error
from mmcamo.support.errors import UserError

_EXTRAS = {
    **dict.fromkeys(("mmengine", "mmcv", "mmseg", "mmdet", "ftfy", "regex"), "openmmlab"),
    **dict.fromkeys(("onnx", "onnxruntime"), "onnx"),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("mmcamo", description="Find camouflaged objects in photos.")
    parser.add_argument("--version", action="version", version=f"mmcamo {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (runs, datasets, scores, predict, models, studies, stock):
        group.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in a script that the terminal lacks
    arguments = build_parser().parse_args(argv)
    from mmcamo.stack.runtime import hide_dependency_warnings, reuse_freed_memory, share_cores_fairly
    from mmcamo.stack.telemetry import turn_off_onnxruntime_reports
    from mmcamo.support.console import complain

    hide_dependency_warnings()
    reuse_freed_memory()
    share_cores_fairly()
    turn_off_onnxruntime_reports()
    try:
        return arguments.run(arguments) or 0
    except UserError as error:
        complain(error)
    except ImportError as error:
        complain(_missing_package(error))
    except BrokenPipeError:
        sys.stdout = None  # as in `mmcamo check data | head`
    except OSError as error:
        if error.errno is None:
            raise
        complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    except KeyboardInterrupt:
        return 130
    return 1


def _missing_package(error: ImportError) -> UserError:
    cause: BaseException | None = error
    while cause is not None:  # mmengine wraps the errors of custom_imports
        package = (getattr(cause, "name", None) or "").partition(".")[0]
        if package == "cv2" and not isinstance(cause, ModuleNotFoundError):
            remedy = "On Linux it needs libGL: install that, as with `apt install libgl1 libglib2.0-0`."
            return UserError(f"OpenCV cannot be loaded: {cause}", remedy)
        if isinstance(cause, ModuleNotFoundError) and package in _EXTRAS:
            remedy = f'Install it with `pip install "mmcamo[{_EXTRAS[package]}] @ <path or git URL>"`.'
            return UserError(f"this command needs {package}, which is not installed", remedy)
        cause = cause.__cause__ or cause.__context__
    # Such as the package behind a logging backend that the config names.
    return UserError(f"a package is missing or broken: {describe_error(error)}", "Install it, or do without that part.")

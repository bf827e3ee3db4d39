"""Turn a config into text. Each function can go when mmengine does the same by itself."""

from mmengine import Config


def as_text(config: Config) -> str:
    # mmengine expands {{…}} before it parses a config, also inside a class name from a user's data.
    return str(config.pretty_text).replace("{{", r"{\x7b")


def skip_formatting(config: Config) -> None:
    """A Runner lays its config out with yapf five times at the start and again at each checkpoint, which is slow."""
    object.__setattr__(config, "_format_python_code", False)

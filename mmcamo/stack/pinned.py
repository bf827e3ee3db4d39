"""The backbones of the built-in models, each at a fixed revision. Training and predicting share these downloads."""

from pathlib import Path
from typing import NamedTuple

from mmcamo.stack.telemetry import turn_off_hub_reports
from mmcamo.support.errors import UserError, first_line
from mmcamo.support.files import sha256_of

_FILE = "model.safetensors"


class Pin(NamedTuple):
    revision: str
    sha256: str  # of the weights' file


# By timm's name, which is also the repository's.
PINNED = {
    "vit_small_patch14_dinov2.lvd142m": Pin(
        "4610ca143709d58a633b6397a74412c2c3842454", "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081"
    ),
    "vit_base_patch14_dinov2.lvd142m": Pin(
        "4685c99dabffe5affac90bd99dbffd25801ae58d", "55cbb5d887b336d430e649c277b85a1429e724871f9d02ac16203235886d8c7b"
    ),
    "vit_large_patch14_reg4_dinov2.lvd142m": Pin(
        "f3c408e77602bb412aa65fb03dfa0d5f95cb3832", "c893d72294d4c327e631ff92f428dbc14c4f93cb5581b6c5f9d89bb5d17def27"
    ),
}


def pinned_file(model_name: str) -> Path:
    """Fetch the weights unless they are in the hub's cache already, and check them."""
    from huggingface_hub import hf_hub_download

    pin, repository = PINNED[model_name], f"timm/{model_name}"
    turn_off_hub_reports()
    try:
        # For a revision that is a commit, the client makes no request once it has the file.
        path = Path(hf_hub_download(repository, _FILE, revision=pin.revision))
    except Exception as error:  # the hub and its HTTP client share no base class
        remedy = (
            f"Connect once. Or run `hf download {repository} {_FILE} --revision {pin.revision}` on another "
            "machine, and copy its ~/.cache/huggingface to this one (or to where HF_HOME points)."
        )
        raise UserError(f"cannot download the backbone {repository}: {first_line(error)}", remedy) from None

    if sha256_of(path) != pin.sha256:
        problem = f"{path} is not the expected backbone: its checksum differs"
        raise UserError(problem, f"Delete {path.resolve()}, and it will be downloaded again.")
    return path

"""The picture of a photo's camouflage that DCNet's second branch looks at."""

import torch
from torch import Tensor


def camouflage_image(photo: Tensor, source: str) -> Tensor:
    """(..., H, W) whole numbers from 0 to 255, in and out. `source` is "amplitude", "phase" or "photo"."""
    if source == "photo":
        return photo
    spectrum = torch.fft.rfft2(photo)
    if source == "amplitude":
        # Without its phase a photo keeps its colours and textures, and loses where things are.
        return torch.fft.irfft2(spectrum.abs(), s=photo.shape[-2:]).abs().clamp(max=255).trunc()
    outlines = torch.fft.irfft2(spectrum.sgn() * spectrum.abs().mean((-2, -1), keepdim=True), s=photo.shape[-2:])
    return outlines.abs().clamp(max=255).trunc()

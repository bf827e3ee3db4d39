"""What `mmcamo explain` draws of DCNet. Blocks that a config has replaced are left out."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch

from mmcamo.data.images.drawing import overlay, thumbnail
from mmcamo.det.dcnet.head import DCNetHead
from mmcamo.det.dcnet.ics import PlainAttention, ReferenceAttention
from mmcamo.det.dcnet.pcd import CamouflageDecoupling
from mmcamo.nn.trace import Pictures, Trace


def detector_pictures(detector: Any, trace: Trace) -> Pictures:
    pictures: Pictures = {}
    if isinstance(getattr(detector, "neck", None), CamouflageDecoupling):
        pictures.update(_decoupling(detector.neck, detector.data_preprocessor, trace))
    head: Any = detector.panoptic_head
    if isinstance(head, DCNetHead) and isinstance(head.layers[-1].cross_attention, PlainAttention):
        pictures.update(_attention(head, trace))
    return pictures


def _decoupling(neck: CamouflageDecoupling, preprocessor: Any, trace: Trace) -> Pictures:
    _, camouflage = trace.inputs[neck]
    unpadded = camouflage[0, :, : trace.shape[0], : trace.shape[1]]
    levels = unpadded * getattr(preprocessor, "std", 1) + getattr(preprocessor, "mean", 0)
    image = np.ascontiguousarray(levels.round().clamp(0, 255).byte().permute(1, 2, 0).numpy())
    differences = [
        (f"difference, stride {8 * 2**level}", trace.heat(trace.outputs[attention]))
        for level, attention in enumerate(neck.attentions)
    ]
    shown = thumbnail(image, max(trace.photo.shape[:2]))
    return {neck.source: [(f"{neck.source} image", shown)], "difference": differences}


def _attention(head: Any, trace: Trace) -> Pictures:
    """That of the last layer."""
    pictures: Pictures = defaultdict(list)
    _, (coarsest, *_) = trace.outputs[head.pixel_decoder]
    height, width = coarsest.shape[2:]
    attention = head.layers[-1].cross_attention
    queries, keys, _, attn_mask = trace.inputs[attention]
    if isinstance(attention, ReferenceAttention):
        for number, chosen in enumerate(attention.choose_references(*attention.project(queries, keys))[0], 1):
            chosen = chosen[chosen < height * width]
            centres = torch.stack([(chosen % width + 0.5) / width, (chosen // width + 0.5) / height], -1)
            pictures["references"].append((f"reference points, head {number}", trace.points(centres, centres)))

    weights = attention.weights(queries, keys, attn_mask)[0].mean(0).reshape(-1, height, width)
    classes, masks = (layers[-1][0] for layers in trace.outputs[head])
    confidences = classes.softmax(-1)[:, :-1].amax(-1)
    for index in confidences.argsort(descending=True).tolist():
        picture = trace.heat(weights[index])
        if confidences[index] >= 0.5:
            picture = overlay(picture, [trace.fitted(masks[index]) > 0])
        pictures["attention"].append((f"attention of prototype {index}, confidence {confidences[index]:.2f}", picture))
    return pictures

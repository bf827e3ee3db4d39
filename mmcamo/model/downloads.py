"""Keep a model's config from fetching pretrained weights."""

from typing import Any

from mmcamo.stack.config_tree import nodes, nodes_of_type, unscoped_type

TIMM_TYPES = ("TimmBackbone", "ViTPyramid", "FrozenViT")  # our backbones that hand their other options to timm


def turn_off_downloads(model: dict[str, Any]) -> None:
    for node in nodes(model):
        if unscoped_type(node) in TIMM_TYPES:
            node["pretrained"] = False
        elif node.get("pretrained"):
            node["pretrained"] = None
        if nodes_of_type(node.get("init_cfg"), "Pretrained", "Pretrained_Part"):
            node["init_cfg"] = None

"""What both models use. Only the backbones need mmengine, so that ONNX files run without OpenMMLab."""

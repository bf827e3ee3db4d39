"""What both models use. Only the backbones need mmengine, so that ONNX files run without OpenMMLab."""

from mmcamo.stack.openmp import keep_all_threads

keep_all_threads()

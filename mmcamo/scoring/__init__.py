"""Arrays to scores. Imports neither PyTorch nor OpenMMLab."""

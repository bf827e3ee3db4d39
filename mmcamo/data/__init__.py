"""Files to arrays. Imports neither PyTorch nor OpenMMLab."""

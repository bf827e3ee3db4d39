"""Training views that both models share, made from one photo and its mask. All pictures here are BGR bytes."""

"""The bytes of a photo or a clip to upright pixels, and pictures made from them."""

"""DCNet: pixel-level camouflage decoupling (PCD), then instance-level camouflage suppression (ICS)."""

"""Training and testing: `planning` turns options and data into a config, which an mmengine Runner runs."""

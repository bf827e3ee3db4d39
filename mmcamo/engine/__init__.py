"""Options to a config to an mmengine Runner; hooks; the model file."""

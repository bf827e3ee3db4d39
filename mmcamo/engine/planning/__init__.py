"""Options and a dataset to a config."""

"""What a trained model is, and its file. `spec` describes a model; `file.read_model` is the one way to open one."""

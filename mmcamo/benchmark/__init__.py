"""Speed, memory, parameters and FLOPs, beside baselines measured in the same run."""

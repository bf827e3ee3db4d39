"""Speed, memory, parameters and FLOPs. The baselines to set beside them are in tools/comparisons."""

"""Looking at a photo more than once: along a panorama, closer at what was found, and where something moved."""

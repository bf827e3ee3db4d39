"""Adaptations to the versions of our dependencies. Each says why it exists and when it can go."""

"""Tables, curves and pages of scores."""

"""Find and read the predictions that a method saved."""

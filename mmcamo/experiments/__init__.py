"""Several runs behind one command: the demo, and the papers' tables."""

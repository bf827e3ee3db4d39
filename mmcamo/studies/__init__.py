"""Several runs behind one command: the demo, the papers' tables and the benchmark."""

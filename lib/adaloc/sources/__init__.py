"""Where built-in surveys come from: the public registry and the simulator."""

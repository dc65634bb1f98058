"""The checks of the six assignments. notebooks/assignments/1_keys.py calls keys.py, and so on."""

"""This feature starts, imports, shows and compares oracle runs, and keeps their calibrations."""

"""This feature brings raters into a study, sends them back to their panel, and works out their pay."""

"""Turning answers into figures, without Django: agreement, curves and calibration."""

"""This package computes agreement, score curves and calibrations from answers, without Django."""

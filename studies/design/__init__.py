"""This package plans a study, without Django: its design, sampling, blocks, checks and simulated raters."""

"""The oracle tests models on images: it holds the inputs, runs, robustness evaluations and the workbench."""

from oracle import forwarding

forwarding.install()

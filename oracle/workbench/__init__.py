"""This feature is the attack workbench: it starts pixel attacks and experiments, and shows their results."""

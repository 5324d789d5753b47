"""This package measures how much each pixel adds to a logit, and makes masks from that."""

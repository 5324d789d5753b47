"""How much each pixel adds to a logit."""

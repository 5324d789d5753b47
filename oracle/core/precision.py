"""This module names the precisions in which a model can compute."""

FULL = "float32"
PRECISIONS = {FULL: "32 bits", "bfloat16": "bfloat16"}
PRECISION_HELP = "bfloat16 is faster on a recent GPU or processor, and changes the results slightly."

"""This feature scores a model's robustness for each group of inputs, and hardens the weakest."""

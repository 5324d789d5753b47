"""Training decision trees with scikit-learn, and bringing in ones that were trained elsewhere."""

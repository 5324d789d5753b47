"""This package trains decision trees with scikit-learn, and imports ones that were trained elsewhere."""

"""Building and training the classifiers under test."""

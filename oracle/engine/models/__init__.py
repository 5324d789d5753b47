"""This package builds, loads and trains the classifiers under test."""

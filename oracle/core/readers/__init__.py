"""This package reads users' files: images, archives, arrays, labels and tables."""

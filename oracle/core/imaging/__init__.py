"""This package decodes and encodes images, and draws masks on them."""

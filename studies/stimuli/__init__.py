"""This feature prepares the pictures that raters see."""

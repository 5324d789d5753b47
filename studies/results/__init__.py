"""This feature shows a study's progress, and reports on studies and on ratings from elsewhere."""

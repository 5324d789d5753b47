"""This feature takes a rater through a study: joining, assignment, answers, exclusion and the ending."""

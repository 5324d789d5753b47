"""Human studies: raters, trials, answers and reports."""

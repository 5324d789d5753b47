"""Planning a study, without Django: sampling, task sets, checks and simulated raters."""

"""This feature drafts, rehearses, opens and amends studies, and stores the pair sets that they draw on."""

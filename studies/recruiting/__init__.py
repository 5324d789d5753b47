"""How raters come in, how they are sent back, and what they are owed."""

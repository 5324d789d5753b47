"""One-pixel attacks: decision trees, the two searches, and the rates of what they find."""

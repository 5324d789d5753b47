"""This package writes any report as files: PDF, LaTeX, BibTeX, data tables, and an archive that recomputes."""

"""This package runs studies with human raters, from their design to their reports."""

import oracle  # noqa: F401  # it forwards this package's released names too

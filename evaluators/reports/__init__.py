"""Figures and pages that show what the rest of the package computed."""

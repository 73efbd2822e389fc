"""Exact values, computed from a model and certified."""

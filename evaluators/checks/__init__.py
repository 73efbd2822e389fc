"""Verdicts: on an estimate, on an estimator's code, and on an env's table."""

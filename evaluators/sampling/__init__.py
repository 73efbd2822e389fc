"""Chunks of transitions, from an env, a vector env, a model or logged data."""

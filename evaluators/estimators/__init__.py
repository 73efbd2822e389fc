"""Estimates from sampled transitions, with their error bars."""

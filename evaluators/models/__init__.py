"""Finite decision processes, policies, and the reward process that the two make together."""

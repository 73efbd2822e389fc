"""Compiling, linear solvers, graphs and the hash table. Nothing here knows of reinforcement learning."""

"""The sutton-grid command. This is the only part of the package that knows gridworld_env."""

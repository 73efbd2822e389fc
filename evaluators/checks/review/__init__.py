"""Review RL code as people write it: recognise its algorithm, and say whether it is right."""

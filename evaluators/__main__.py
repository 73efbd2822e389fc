"""`python -m evaluators` is the `sutton-grid` command."""

from evaluators.cli.app import main

main()

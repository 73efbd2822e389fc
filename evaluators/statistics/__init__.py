"""How far an estimate can be from the truth: counts, intervals, tolerances and floors."""

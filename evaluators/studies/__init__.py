"""Many runs of many methods, and their stored results."""

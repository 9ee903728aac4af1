"""Many runs: a grid of trials, run in parallel, kept as they finish and summarised."""

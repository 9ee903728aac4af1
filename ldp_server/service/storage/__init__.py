"""All that a deployed aggregator keeps on disk: keys, members, studies and the log."""

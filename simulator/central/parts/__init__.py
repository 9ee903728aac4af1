"""Private measurements that several central methods share. Each argues its own sensitivity."""

"""Everything that touches a private adjacency list."""

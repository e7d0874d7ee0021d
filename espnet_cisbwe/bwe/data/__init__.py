"""Making training examples: reading crops, and simulating what happens to real recordings."""

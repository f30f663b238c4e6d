"""What a model learns: raw float64 sums that can be merged and taken apart. None ever changes."""

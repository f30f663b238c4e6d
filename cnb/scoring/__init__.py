"""From statistics to predictions: smoothing, tables of log terms, and the scorer that sums them."""

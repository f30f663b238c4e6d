"""From statistics to log terms."""

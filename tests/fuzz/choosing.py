def pick(rng, *options):
    """Unlike `rng.choice`, leaves the option as it is."""
    return options[rng.integers(len(options))]

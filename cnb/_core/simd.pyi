LEVELS: tuple[str, ...]
available: tuple[str, ...]
in_use: str

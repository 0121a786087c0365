"""Plan episodes, play them concurrently, store them, and check what was stored."""

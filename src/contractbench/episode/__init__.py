"""One task, one clock and its tools, played to a result."""

"""The vocabulary that tasks are written in. Nothing here does I/O."""

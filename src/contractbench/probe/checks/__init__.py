"""The known values, the calls that carry them, and the judging of what arrives."""

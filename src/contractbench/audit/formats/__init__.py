"""A reader for each format of trace, and the parts that they share."""

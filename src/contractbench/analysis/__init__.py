"""Statistics, tables, figures and the HTML report. Reads stored results only, and never loads a pack."""

"""Install well-known agent frameworks, probe each, and write docs/survey.md. Run `make survey`."""

"""Find broken contracts in traces that no task of ours produced, offline and with no model."""

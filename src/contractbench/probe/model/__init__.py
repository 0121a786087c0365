"""A scripted model on loopback, which speaks chat completions, Responses and Anthropic's Messages."""

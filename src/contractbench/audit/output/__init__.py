"""What an audit found, made ready to print. Every format starts from `masking`, and no other sees a value."""

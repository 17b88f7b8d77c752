"""The records that every part shares, and the rules of their identity and encoding."""

"""From messages to a prompt's tokens, and from a reply's tokens to its text."""

"""What was saved, and what broke the prompt cache."""

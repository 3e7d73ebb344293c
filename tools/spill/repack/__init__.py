"""Rewrite a mid-sized result in fewer tokens, without losing a value. Each form is a function from text to text."""

"""The outputs and questions of questions.py, and how answers are marked."""

"""The rows of scale.py. Each module's `features` yields some, for a `Setting` of one size."""

"""`wrap`: a relay in front of one upstream."""

# For small windows and tight bills: spill early, sample little, compact before the window is full.
extends: default
spill:
  max_chars: 8000
  max_tokens: 3000
  sample_chars: 300
assemble:
  trigger: incremental

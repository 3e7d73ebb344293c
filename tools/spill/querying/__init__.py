"""SQL, JSONPath and ranked search over one spill. `client` sends a job, and the rest runs in a worker process."""

"""Files in, files out: one planner, and executors for threads and for Ray."""

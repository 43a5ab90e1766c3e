"""Speed, memory and likelihood benchmarks. They run on old commits too, so use the public API."""

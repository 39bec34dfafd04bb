"""Many runs in this process: batches, tuning, and the benchmark-suite contract."""

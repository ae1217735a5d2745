"""Each piece of work timed beside a peer, in one run. Start with `python -m benchmarks --help`."""

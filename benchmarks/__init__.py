"""``make bench``: the figures of docs/performance.md, each measured beside its yardstick in one run."""

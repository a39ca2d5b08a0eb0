"""Plans a run on the core, spreads its batches over simulators, and replays a failure."""

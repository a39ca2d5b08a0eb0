"""External programs: finding them, installing them and caching what they build."""

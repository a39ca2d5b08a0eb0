"""Properties for SymbiYosys."""

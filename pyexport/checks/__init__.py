"""Planning a verification run, judging what the hardware gave, and recording the result."""

"""Wrappers that put the core behind a CPU's bus or a DMA engine."""

"""Judges expected against observed values, and holds the record of a run. It knows no simulator."""

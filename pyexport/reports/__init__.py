"""Views of a result. Nothing here computes one."""

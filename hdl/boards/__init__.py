"""Tops and pin constraints for boards."""

"""Exporting a library, and loading it here or on a device."""

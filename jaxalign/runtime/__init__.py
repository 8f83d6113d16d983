"""Devices, their memory, and the compiled programs that run on them."""

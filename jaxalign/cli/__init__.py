"""The jaxalign command."""

"""Tools for those who change jaxalign. CONTRIBUTING.md says when to use each."""

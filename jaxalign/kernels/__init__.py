"""The hot loops, each written once as a function of scalars that either back end runs."""

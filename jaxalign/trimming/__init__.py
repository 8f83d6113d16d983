"""--trim-adapters: finds where reads run into adapter or poly-G. README.md has the rules."""

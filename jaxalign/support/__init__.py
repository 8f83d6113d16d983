"""Small tools that know nothing of alignment: threads, buffers, signals, limits and the cache."""

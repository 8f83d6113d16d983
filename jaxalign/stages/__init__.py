"""The search, as JAX functions over a batch that stays on the device."""

"""Swift, the default model: measure the light, set a few named controls, apply them, and denoise what was lifted."""

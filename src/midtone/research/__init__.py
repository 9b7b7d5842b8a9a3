"""Data sets, metrics, training, evaluation and inspection."""

"""One picture: analyse it, decide its correction, render it, preview it."""

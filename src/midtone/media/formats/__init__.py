"""One module for each format, with `read(file, admit) -> Picture` and `write(picture, file, quality)`."""

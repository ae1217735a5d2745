"""Reading the files that people bring: images, dumps and test sets."""

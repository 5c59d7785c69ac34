"""Built-in and downloadable data sets."""

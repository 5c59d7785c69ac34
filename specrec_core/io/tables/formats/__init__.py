"""One module for each table format. `tables/backends.py` lists them."""

"""Values, names and charts as people read them, in the terminal and on pages."""

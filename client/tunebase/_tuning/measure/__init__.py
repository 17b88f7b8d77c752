"""Times calls on a GPU, and checks their output."""

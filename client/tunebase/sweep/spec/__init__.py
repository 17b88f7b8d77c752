"""What a sweep is asked to tune."""

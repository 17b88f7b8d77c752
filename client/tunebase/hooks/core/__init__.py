"""What every hook needs."""

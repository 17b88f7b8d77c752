"""Results as one flat table, which data frames and exported files share."""

"""Rules that turn timings into answers. Nothing here touches the database."""

"""A folder of Parquet files that each export adds to, with the columns of the SQL views."""

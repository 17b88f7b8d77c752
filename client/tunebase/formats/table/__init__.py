"""The project's own table, and other tables that flags describe."""

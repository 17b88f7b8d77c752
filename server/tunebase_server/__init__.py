"""The tunebase service. All of it is private: use the `tunebase` command, the routes and the SQL views."""

"""The pages: rendered on the server, with plain links and GET forms."""

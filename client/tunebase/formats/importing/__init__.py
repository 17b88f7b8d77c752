"""Takes what readers find to the server, each result once."""

"""What the routes and pages share: tokens, request bodies, parameters and limits."""

"""What the routes and pages share: tokens, request bodies, parameters, limits and the OpenAPI document."""

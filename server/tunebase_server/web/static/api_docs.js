"use strict";

// Without `validatorUrl: null`, Swagger UI would send the document's address to its makers.
SwaggerUIBundle({ url: "/openapi.json", dom_id: "#api", deepLinking: true, validatorUrl: null });

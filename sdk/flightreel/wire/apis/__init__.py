"""How each model's API is read. `integrations/http/formats/` recognises its requests, and writes replies."""

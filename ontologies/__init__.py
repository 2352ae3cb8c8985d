"""The bundled ontologies, seed lists and example taxonomy."""

"""One versioned SQLite file per topic."""

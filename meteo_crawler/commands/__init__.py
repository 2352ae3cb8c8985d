"""The `scrapy` commands. Scrapy imports all of them at every start, so each imports what is heavy only when run."""

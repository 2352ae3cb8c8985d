"""From a response to a Page: blocks, main text, title, date, and links with their context."""

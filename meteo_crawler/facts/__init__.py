"""What a report states: the storms that it names and the warnings that it records."""

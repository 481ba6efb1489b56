"""What the verbs give back: each result has its tables, and can show and save itself."""

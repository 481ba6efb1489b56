"""Units of work: load from the store, call one pure function, save."""

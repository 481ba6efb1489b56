"""Plans cut work into jobs, submit them and collect what they store."""

"""Libraries, candidates, methods, the search loop, hits and networks."""

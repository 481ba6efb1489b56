"""From a search to names: evidence, its probability, and verdicts at a stated error rate."""

"""The studies in the supplements of the two papers, rerun. docs/papers.md discusses the results."""

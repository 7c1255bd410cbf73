"""Growing a tree: one engine, and each learner's way of finding splits."""

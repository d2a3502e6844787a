"""The search for a recommender's options."""

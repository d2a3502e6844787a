"""The sampled trees, and what is computed from them."""

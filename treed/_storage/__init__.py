"""Model files: the format's version, and the parts that every kind of model stores."""

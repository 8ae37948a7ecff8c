"""The decision rules of the zoo, which see measurements of oriented items."""

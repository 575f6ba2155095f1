"""The linear model's two front doors, and what they return."""

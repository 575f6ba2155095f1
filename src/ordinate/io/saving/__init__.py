"""Model files: a zip of JSON and raw arrays. Nothing in one is ever run as code."""

"""The compiled module and its plugins. Not part of the API."""

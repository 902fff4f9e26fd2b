"""Trains and scores recommendation models. See docs/python.md."""

"""Widgets and screens that every feature shares."""

"""The part of `collaborative` that learns from choices among offers, whose prices and qualities vary by visit."""

"""Array building blocks that know nothing about CT."""

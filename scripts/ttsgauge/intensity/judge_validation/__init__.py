"""Testing the judges themselves, on real speech of known intensity."""

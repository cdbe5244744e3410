"""What is said of a class: its name, its vector, its hints, and the user's clicks."""

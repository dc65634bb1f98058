"""For instructors: making the assignments' notebooks and autograders, and grading what comes back."""

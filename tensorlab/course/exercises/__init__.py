"""The checkers of the exercises, a module for each lesson. See `tensorlab.course.checking`."""

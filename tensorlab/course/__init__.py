"""Samples and exercise checkers for the lessons."""

from tensorlab.course.mobilenet import mobilenet_v2

__all__ = ["mobilenet_v2"]

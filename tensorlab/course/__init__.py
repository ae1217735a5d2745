"""Samples, widgets and exercise checkers for the lessons."""

from tensorlab.course.checking import check
from tensorlab.course.mobilenet import mobilenet_v2
from tensorlab.course.samples import gallery, photograph
from tensorlab.course.strides_view import strides_explorer

__all__ = ["check", "gallery", "mobilenet_v2", "photograph", "strides_explorer"]

"""Samples, widgets and exercise checkers for the lessons."""

from tensorlab.course.branches_view import branches, branches_explorer
from tensorlab.course.checking import check
from tensorlab.course.mobilenet import mobilenet_v2, mobilenet_v2_onnx
from tensorlab.course.phone_app import phone
from tensorlab.course.pipeline import Scorer, pipeline_explorer
from tensorlab.course.port_view import camera_frames, port_explorer
from tensorlab.course.samples import gallery, photograph
from tensorlab.course.strides_view import strides_explorer
from tensorlab.course.texture_views import texture_explorer, texture_pool_explorer

__all__ = [
    "Scorer",
    "branches",
    "branches_explorer",
    "camera_frames",
    "check",
    "gallery",
    "mobilenet_v2",
    "mobilenet_v2_onnx",
    "phone",
    "photograph",
    "pipeline_explorer",
    "port_explorer",
    "strides_explorer",
    "texture_explorer",
    "texture_pool_explorer",
]

"""Samples, widgets and exercise checkers for the lessons."""

from typing import TYPE_CHECKING

from tensorlab.lazy import on_first_use

if TYPE_CHECKING:
    from tensorlab.course.checking import check
    from tensorlab.course.conversations import Regrown, serve
    from tensorlab.course.exercises.pools import video
    from tensorlab.course.lessons import progress
    from tensorlab.course.mobilenet import mobilenet_v2, mobilenet_v2_onnx
    from tensorlab.course.phone_app import camera_frames, phone
    from tensorlab.course.pictures import gallery
    from tensorlab.course.pipeline import Scorer
    from tensorlab.course.predicting import predict
    from tensorlab.course.small_models import branches, chain, decoder_onnx, edge_net
    from tensorlab.course.widgets.branches import branches_explorer
    from tensorlab.course.widgets.conversations import conversations_explorer
    from tensorlab.course.widgets.pipeline import pipeline_explorer
    from tensorlab.course.widgets.port import port_explorer
    from tensorlab.course.widgets.strides import strides_explorer
    from tensorlab.course.widgets.textures import texture_explorer, texture_pool_explorer
    from tensorlab.views.photo import photograph

__all__ = [
    "Regrown", "Scorer", "branches", "branches_explorer", "camera_frames", "chain", "check",
    "conversations_explorer", "decoder_onnx", "edge_net", "gallery", "mobilenet_v2",
    "mobilenet_v2_onnx", "phone", "photograph", "pipeline_explorer", "port_explorer", "predict",
    "progress", "serve", "strides_explorer", "texture_explorer", "texture_pool_explorer", "video",
]  # fmt: skip

__getattr__, __dir__ = on_first_use(
    __name__,
    Regrown=".conversations",
    Scorer=".pipeline",
    branches=".small_models",
    branches_explorer=".widgets.branches",
    camera_frames=".phone_app",
    chain=".small_models",
    check=".checking",
    conversations_explorer=".widgets.conversations",
    decoder_onnx=".small_models",
    edge_net=".small_models",
    gallery=".pictures",
    mobilenet_v2=".mobilenet",
    mobilenet_v2_onnx=".mobilenet",
    phone=".phone_app",
    photograph="..views.photo",
    pipeline_explorer=".widgets.pipeline",
    port_explorer=".widgets.port",
    predict=".predicting",
    progress=".lessons",
    serve=".conversations",
    strides_explorer=".widgets.strides",
    texture_explorer=".widgets.textures",
    texture_pool_explorer=".widgets.textures",
    video=".exercises.pools",
)

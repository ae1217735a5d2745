"""Pictures of layouts, traces and pools that answer to the mouse and the keyboard."""

from tensorlab.views.cache_explorer import CacheExplorer
from tensorlab.views.layout_explorer import LayoutExplorer
from tensorlab.views.reuse_explorer import ReuseExplorer

__all__ = ["CacheExplorer", "LayoutExplorer", "ReuseExplorer"]

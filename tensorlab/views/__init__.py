"""Pictures of layouts, traces and pools that answer to the mouse and the keyboard."""

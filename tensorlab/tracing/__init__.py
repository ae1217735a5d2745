"""The one record of what happened: events, and what can be worked out from them."""

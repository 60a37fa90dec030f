"""The one loop, and the last touches that it gives an answer."""

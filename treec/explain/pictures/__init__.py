"""Pictures. A tree is laid out and drawn on a canvas, which then becomes SVG or PNG."""

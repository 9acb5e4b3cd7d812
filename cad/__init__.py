"""Computer-aided detection: images in, marks out."""

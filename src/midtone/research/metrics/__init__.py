"""Image quality metrics. Unless a function says otherwise, a picture is sRGB as uint8 (H, W, 3)."""

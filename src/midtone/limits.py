"""Every limit on input, memory and options."""

MAX_MEGAPIXELS = 500.0
"""The default size, over all pages or frames, above which a file is refused from its header."""

MAX_METADATA_BYTES = 64 << 20
"""What one compressed profile or text may expand to."""

MAX_FRAMES = 16
"""In a bracket."""

BRACKET_MEGAPIXELS = 2000
"""Over all frames, which are held at once: 6 GB at 8 bits."""

MERTENS_MEGAPIXELS = 220
"""Over all frames, for the method that holds every pyramid in floats: about 8 GB."""

BATCH_PIXELS = 100_000_000
"""How many decoded pixels a batch holds at once. A larger photo runs alone."""

VIDEO_DETAIL_PIXELS = 420_000
"""Up to this, standard definition, each frame of a clip is denoised as a photo is."""

VIDEO_FRAMES_HELD = 40
"""About how many frames a clip's decoder, queues and encoder hold."""

FRAMES_AHEAD = 3
"""How many frames or packets may wait between two steps."""

SEQUENCE_FPS, FPS = 24, (0.1, 240.0)
"""The frame rate at which a sequence is smoothed and by default played, and the range of `--fps`."""

FILM_SIDE = 3840
"""The longer side to which a sequence's photos are reduced for a film, unless `--resize` says otherwise."""

VIDEO_FLICKER, SEQUENCE_FLICKER = 0.06, 0.5
"""The most log level that is evened out between frames; the second is about 1.6 stops."""

TILE_PIXELS, MAX_TILE_PIXELS = 1_500_000, 500_000
"""How many pixels all cores together have in the model at once, margins included; and how many one core has."""

REDUCED_PIXELS = (1_500_000, 8_000_000, 40_000_000)
"""Above these, a picture is denoised at a half, a third and a quarter of its size."""

GPU_TILE_PIXELS = 9_000_000
"""A 4K frame is one tile."""

MIN_TILE_PIXELS = 250_000
"""A core's share never falls under this, because smaller tiles are mostly margin."""

UPLOAD_MEGABYTES, QUEUE = 2000, 16
"""The server's defaults: the size of a request, and how many jobs may be under way or waiting."""

SERVER_WORKERS = 3
KEPT_SECONDS = 3600.0
"""How long the server keeps a file that nobody asks for."""

PREVIEWS, PREVIEW_PIXELS = 6, 100_000_000
"""How many pictures, and pixels, the server holds decoded for the page."""

VIEW_PIXELS = 60_000_000
"""In one preview: more than an 8K screen needs."""

STRENGTH = (0.0, 1.5)
EXPOSURE = (-5.0, 5.0)
DENOISE = (0.0, 2.0)
SLIDER = (-1.0, 1.0)
QUALITY = (1, 100)
CODECS = ("h264", "hevc", "vp9", "vp8", "av1", "prores", "ffv1", "mpeg4", "mjpeg")

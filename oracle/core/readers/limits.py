"""These limits on input stop decompression bombs and accidents. Real data sets sit well under them."""

MAX_PIXELS = 250_000_000
MAX_IMAGES = 200_000
MAX_FILES = 2 * MAX_IMAGES  # an archive made on a Mac carries a hidden twin of each file
MAX_FILE_BYTES = 2**30
MAX_UNPACKED_BYTES = 50 * 2**30
MAX_PAIRS = 1_000_000
MAX_STYLES = 1_000
MAX_UPLOAD_BYTES = 5 * 2**30
MAX_UPLOAD_FILES = 2_000


def gigabytes(size: int) -> str:
    return f"{size / 2**30:.3g} GB"

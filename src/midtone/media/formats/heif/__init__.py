"""The container of HEIC and AVIF (ISO/IEC 23008-12), which is edited here because no library keeps all its items."""

"""Wi-Fi fingerprint indoor localization. The names in __init__.pyi load on first use."""

import time

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_imported_at = time.time()  # a source file saved later is not the code that runs, and keys no cached fit

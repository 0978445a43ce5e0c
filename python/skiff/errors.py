"""What skiff raises. Each class is also the built-in exception that fits it best."""


class Error(Exception):
    """The base of the others. The object that raised it stays usable."""


class InvalidTypeError(Error, TypeError):
    """An array or an attribute has the wrong type."""


class InvalidValueError(Error, ValueError):
    """The type is right, but a value, a shape or a LoD is not."""


class NotFoundError(Error, LookupError):
    """A variable, a feed, a slot, an attribute or a weight is missing or unknown."""


class UnsupportedError(Error, NotImplementedError):
    """It is valid in Paddle, but this build of skiff cannot do it."""


class FormatError(Error, ValueError):
    """A file is malformed."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class MissingModelError(FileError, FileNotFoundError):
    """There is no model, or there are no weights, at a path."""


class MemoryLimitError(Error, MemoryError):
    """A tensor cannot be allocated, or a run would pass its memory limit."""


class DeviceError(Error, RuntimeError):
    """A GPU or its driver failed. CUDA may stay unusable until the process ends."""


class DeadlineError(Error, TimeoutError):
    """A run passed its timeout."""
